package cores

import (
	"bytes"
	"unsafe"

	"github.com/quorate/quorate/protocol/cluster"
)

// store is the application behind a peer's node.
type store interface {
	put(key, value string, index uint64)
	// snapshot ends a batch of puts.
	snapshot()
	get(key string) string
}

// snapshots is the very map that Quorate uses, so both do the same job.
type snapshots struct {
	editor cluster.Editor
	latest cluster.Map
}

func (s *snapshots) put(key, value string, index uint64) {
	s.editor.Set(cluster.Entry{Key: key, Value: value, Revision: cluster.Revision(index)})
}

func (s *snapshots) snapshot() { s.latest = s.editor.Map() }

func (s *snapshots) get(key string) string {
	entry, _ := s.latest.Get(key)
	return entry.Value
}

// inPlace is a plain Go map: less than Quorate offers, with no order and no snapshots.
type inPlace map[string]string

func (s inPlace) put(key, value string, _ uint64) { s[key] = value }
func (inPlace) snapshot()                         {}
func (s inPlace) get(key string) string           { return s[key] }

func encodePut(key, value string) []byte {
	data := make([]byte, 0, len(key)+1+len(value))
	return append(append(append(data, key...), 0), value...)
}

// apply reports whether the log's entry was a put.
func apply(s store, data []byte, index uint64) bool {
	key, value, isPut := bytes.Cut(data, []byte{0})
	if isPut {
		s.put(asString(key), asString(value), index)
	}
	return isPut
}

// asString spares the peers a copy that Quorate, whose values are strings already, does not make.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
