package storage

import (
	"errors"
	"io/fs"
	"syscall"
)

// Sync leaves out the modification time, which would cost a journal commit.
func (f osFile) Sync() error {
	for {
		switch err := syscall.Fdatasync(int(f.Fd())); {
		case err == nil:
			return nil
		case !errors.Is(err, syscall.EINTR):
			return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
		}
	}
}
