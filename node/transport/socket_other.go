//go:build !unix

package transport

import "net"

func writerWithoutWait(net.Conn) func([]byte) int { return writeNothing }
