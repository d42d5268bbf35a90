// Package architecture holds only tests. They enforce what docs/architecture.md
// promises: a pure core, imports that point down, and nothing extra for whoever vendors it.
package architecture
