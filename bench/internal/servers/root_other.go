//go:build !unix

package servers

import "os/exec"

func dropRoot(*exec.Cmd, ...string) error { return nil }
