//go:build !linux

package spec

func preferHugePages([]uint64) {}

func discardPages([]uint64) {}
