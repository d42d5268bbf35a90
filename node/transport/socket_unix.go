//go:build unix

package transport

import (
	"net"
	"syscall"
)

// writerWithoutWait returns a function that writes what it can at once, and says
// how much that was. It leaves errors for an ordinary write to find.
func writerWithoutWait(conn net.Conn) func([]byte) int {
	// Any other connection, even one that embeds this, may do more in its Write.
	tcp, plain := conn.(*net.TCPConn)
	if !plain {
		return writeNothing
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return writeNothing
	}
	return func(data []byte) (n int) {
		_ = raw.Write(func(fd uintptr) bool {
			n, _ = syscall.Write(int(fd), data)
			return true
		})
		return max(n, 0)
	}
}
