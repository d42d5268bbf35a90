package storage

import (
	"errors"
	"io"

	"github.com/quorate/quorate/protocol/cluster"
	"github.com/quorate/quorate/statemachine"
)

// ErrNotBackup says that a file does not even start as a backup does. One that
// does, but is not intact, is [ErrDamaged].
var ErrNotBackup = errors.New("not a Quorate backup")

// Export streams state as a backup file.
func Export(w io.Writer, state *cluster.State) error {
	out, err := stream(w, kindBackup, header{})
	if err != nil {
		return err
	}
	return out.whole(statemachine.Stored{State: state})
}

// Import reads what [Export] wrote, and fails unless all of it is intact.
func Import(r io.Reader) (*cluster.State, error) {
	in := recordReader{sectorReader: newSectorReader(r)}
	if _, err := in.header(kindBackup); errors.Is(err, ErrDamaged) && !in.sector.starts(kindBackup) {
		return nil, ErrNotBackup
	} else if err != nil {
		return nil, err
	}
	stored, err := in.replay(new(cluster.State))
	if err == nil {
		err = in.end()
	}
	if err != nil {
		return nil, complete(err)
	}
	return stored.State, nil
}
