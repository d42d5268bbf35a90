package processes

import (
	"cmp"
	"os/exec"
	"syscall"
)

// dieWithParent keeps a test that times out from leaving its nodes behind.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, new(syscall.SysProcAttr))
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
