//go:build unix

package servers

import (
	"os"
	"os/exec"
	"syscall"
)

// dropRoot has root run cmd as nobody, who is given the directories, since OpenSearch refuses root.
func dropRoot(cmd *exec.Cmd, dirs ...string) error {
	const nobody = 65534
	if os.Geteuid() != 0 {
		return nil
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	for _, dir := range dirs {
		if err := os.Chown(dir, nobody, nobody); err != nil {
			return err
		}
	}
	return nil
}
