package transport

import (
	"net"
	"sync"
)

// socket is a connection whose Write stops waiting once [socket.hurry] is called:
// what the system will not take at once is kept for [socket.drain]. So a message
// can leave from its sender's goroutine, which saves waking another.
type socket struct {
	net.Conn

	mu sync.Mutex // TLS may write an alert from the goroutine that reads
	// try writes what it can without waiting. It is nil during the handshake.
	try func([]byte) int
	// kept is waiting for drain, and draining says that earlier bytes still are.
	kept     []byte
	draining bool
}

func (s *socket) hurry() { s.try = writerWithoutWait(s.Conn) }

func (s *socket) Write(data []byte) (int, error) {
	if s.try == nil {
		return s.Conn.Write(data)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	rest := data
	if len(s.kept) == 0 && !s.draining {
		rest = data[s.try(data):]
	}
	s.kept = append(s.kept, rest...)
	return len(data), nil
}

func (s *socket) behind() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.kept) > 0
}

// drain waits until the system has taken all that was written, or reports why it will not.
func (s *socket) drain() error {
	for {
		s.mu.Lock()
		data := s.kept
		s.kept, s.draining = nil, len(data) > 0
		s.mu.Unlock()
		if len(data) == 0 {
			return nil
		}
		if _, err := s.Conn.Write(data); err != nil {
			return err
		}
	}
}

func writeNothing([]byte) int { return 0 }
