package transport

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/quorate/quorate/protocol/message"
)

// Reasons to close a link that say nothing certain about the peer.
var (
	errHungUp  = errors.New("the connection is no longer needed")
	errStalled = errors.New("the peer confirms nothing")
)

// A link is one connection that this node dialled.
type link struct {
	socket  *socket
	conn    net.Conn // the socket, or TLS on it
	out     *bufio.Writer
	ctx     context.Context
	fail    context.CancelCauseFunc // closes it
	from    *message.Sender         // as last sent
	written atomic.Uint64
}

// write sends the batch. Unless it may wait, some of it may be left in the socket.
func (k *link) write(batch []queued, wait bool) error {
	for _, q := range batch {
		if q.from != k.from {
			data, err := senderFrame(q.from)
			if err != nil {
				return err
			}
			k.from = q.from
			k.put(data)
		}
		// In pieces, so that the socket never keeps a copy of much.
		for piece := range slices.Chunk(q.frame.data, pieceBytes) {
			if k.put(piece); wait {
				if err := k.socket.drain(); err != nil {
					return err
				}
			}
		}
	}
	if err := k.out.Flush(); err != nil || !wait {
		return err
	}
	return k.socket.drain()
}

const pieceBytes = 256 << 10

func (k *link) put(frame []byte) {
	k.written.Add(uint64(len(frame)))
	_, _ = k.out.Write(frame) // Flush reports it
}

// readReceipts returns when the connection closes or stalls. TCP alone takes
// minutes to give up on a peer that vanished, and to retry one that is back.
func (k *link) readReceipts(timeout time.Duration) error {
	var (
		receipt   [8]byte
		filled    int
		confirmed uint64
	)
	for {
		owed := k.written.Load() > confirmed
		if err := k.conn.SetReadDeadline(time.Now().Add(timeout)); err != nil {
			return err
		}
		n, err := io.ReadFull(k.conn, receipt[filled:])
		switch filled += n; {
		case err == nil:
			confirmed, filled = order.Uint64(receipt[:]), 0
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return err
		case owed:
			return errStalled
		}
	}
}
