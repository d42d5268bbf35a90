package transport

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"
	"sync/atomic"

	"github.com/quorate/quorate/protocol/codec"
	"github.com/quorate/quorate/protocol/message"
)

// A frame is a length, a checksum and a payload. TCP's own checksum is too weak
// for bytes that go on to be replicated and stored.
const (
	frameHeaderBytes = 8
	maxFrameBytes    = codec.MaxBytes + 1
	// senderTag starts a payload that holds the sender of the bodies after it.
	senderTag = 0
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.BigEndian

	errGarbage = errors.New("it does not follow the protocol")
)

func garbage(format string, args ...any) error {
	return fmt.Errorf("%w: %w", errGarbage, fmt.Errorf(format, args...))
}

// frame returns a frame around what appendPayload appends, in buffer if it fits.
func frame(buffer []byte, appendPayload func([]byte) ([]byte, error)) ([]byte, error) {
	data, err := appendPayload(append(buffer[:0], make([]byte, frameHeaderBytes)...))
	if err != nil {
		return nil, err
	}
	payload := data[frameHeaderBytes:]
	order.PutUint32(data, uint32(len(payload)))
	order.PutUint32(data[4:], crc32.Checksum(payload, castagnoli))
	return data, nil
}

// A sharedFrame is one body, encoded once for every lane that sends it.
type sharedFrame struct {
	data  []byte
	pool  *sync.Pool
	users atomic.Int32
}

// Frames are reused, or else sending a state would leave as much garbage as the
// state is large. Chunks have a pool of their own, so that small messages do not
// hold on to large buffers.
var chunkFrames, otherFrames sync.Pool

// bodyFrame returns a frame that is reused once it has been released this many times.
func bodyFrame(body message.Body, users int) (f *sharedFrame, err error) {
	pool := &otherFrames
	if body.Kind() == message.KindChunk {
		pool = &chunkFrames
	}
	if f, _ = pool.Get().(*sharedFrame); f == nil {
		f = &sharedFrame{pool: pool}
	}
	f.users.Store(int32(users))
	f.data, err = frame(f.data, func(dst []byte) ([]byte, error) { return codec.AppendBody(dst, body) })
	return f, err
}

func (f *sharedFrame) release() {
	const smallBytes = 64 << 10
	if f.users.Add(-1) == 0 && (f.pool == &chunkFrames || cap(f.data) <= smallBytes) {
		f.pool.Put(f)
	}
}

func senderFrame(from *message.Sender) ([]byte, error) {
	return frame(nil, func(dst []byte) ([]byte, error) { return codec.Append(append(dst, senderTag), from) })
}

// frameReader reads frames, and no byte past the last that it returns.
type frameReader struct {
	source  io.Reader
	header  [frameHeaderBytes]byte
	limited io.LimitedReader
	payload bytes.Buffer
}

// next returns a payload that is valid until the next call.
func (r *frameReader) next(limit uint32) ([]byte, error) {
	const keepBytes = 4 << 20
	if r.payload.Reset(); r.payload.Cap() > keepBytes {
		r.payload = bytes.Buffer{}
	}
	if _, err := io.ReadFull(r.source, r.header[:]); err != nil {
		return nil, err
	}
	length := order.Uint32(r.header[:])
	if length == 0 || length > limit {
		return nil, garbage("a frame claims %d bytes, and the limit is %d", length, limit)
	}
	// The buffer grows with what arrives, not with what is claimed.
	r.limited = io.LimitedReader{R: r.source, N: int64(length)}
	if _, err := r.payload.ReadFrom(&r.limited); err != nil {
		return nil, err
	}
	if r.limited.N > 0 {
		return nil, io.ErrUnexpectedEOF
	}
	if crc32.Checksum(r.payload.Bytes(), castagnoli) != order.Uint32(r.header[4:]) {
		return nil, garbage("a frame fails its checksum")
	}
	return r.payload.Bytes(), nil
}

// readEnvelopes delivers the messages of peer until the stream fails. Those that
// arrived together are delivered together.
func readEnvelopes(source io.Reader, peer Hello, deliver func([]message.Envelope)) error {
	var (
		buffered = bufio.NewReaderSize(source, 32<<10)
		frames   = frameReader{source: buffered}
		from     *message.Sender
		batch    []message.Envelope
	)
	flush := func() {
		if len(batch) > 0 {
			deliver(batch)
			clear(batch)
			batch = batch[:0]
		}
	}
	defer flush()
	for {
		if !holdsFrame(buffered) {
			flush()
		}
		payload, err := frames.next(maxFrameBytes)
		if err != nil {
			return err
		}
		if payload[0] == senderTag {
			if from, err = codec.Decode[message.Sender](payload[1:]); err != nil {
				return garbage("sender: %w", err)
			}
			if !peer.introduces(from) {
				return garbage("node %q sent a message as %q", peer.Name, from.Name)
			}
			continue
		}
		switch body, err := codec.DecodeBody(payload); {
		case from == nil:
			return garbage("a message came before its sender")
		case err == nil:
			batch = append(batch, message.Envelope{From: from, Body: body})
		case !errors.Is(err, codec.ErrUnknownKind):
			return garbage("%w", err)
		}
	}
}

// holdsFrame reports whether r can give a whole frame without waiting.
func holdsFrame(r *bufio.Reader) bool {
	if r.Buffered() < frameHeaderBytes {
		return false
	}
	header, _ := r.Peek(frameHeaderBytes)
	return int64(r.Buffered()-frameHeaderBytes) >= int64(order.Uint32(header))
}
