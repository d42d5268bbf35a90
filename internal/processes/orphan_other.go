//go:build !linux

package processes

import "os/exec"

func dieWithParent(*exec.Cmd) {}
