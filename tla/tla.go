// Package tla holds Quorate's TLA+ modules and runs the TLC model checker on them.
//
// Start with Quorate.tla, the specification, and then [TLC.Run]. [TLC.Validate]
// checks that recorded nodes took only steps of the specification.
package tla

import "embed"

//go:embed *.tla *.cfg
var files embed.FS

// Config returns the text of a configuration, such as "small.cfg". If there is
// none it returns "", which [TLC.Run] refuses.
func Config(name string) string {
	text, _ := files.ReadFile(name)
	return string(text)
}
