package cores

import (
	"errors"
	"testing"

	"github.com/quorate/quorate/bench/internal/load"
)

func TestEachCoreCommitsOnEveryNode(t *testing.T) {
	for _, core := range All {
		c, err := core.Start(Shape{Voters: 3, Others: 2, Batch: 2}, 4)
		if err != nil {
			t.Fatalf("%s: %v", core.Name, err)
		}
		if err := errors.Join(c.Write(), c.Write(), c.Write(), c.Finish()); err != nil {
			t.Errorf("%s: %v", core.Name, err)
		}
	}
}

type lazy struct{ driver }

func (lazy) commit([]string, string) error { return nil }

func TestACoreThatSkipsAWriteIsCaught(t *testing.T) {
	c, err := Quorate.Start(Shapes[0], 4)
	if err != nil {
		t.Fatal(err)
	}
	if c.driver = (lazy{c.driver}); errors.Join(c.Write(), c.Finish()) == nil {
		t.Error("the missing write passed")
	}
}

// BenchmarkCore is for profiles. The figures come from the program.
func BenchmarkCore(b *testing.B) {
	for _, shape := range Shapes {
		for _, core := range []Core{Quorate, Raft} {
			b.Run(shape.String()+"/"+core.Name, func(b *testing.B) {
				c, err := core.Start(shape, load.Keys)
				if err != nil {
					b.Fatal(err)
				}
				b.ReportAllocs()
				for err == nil && b.Loop() {
					err = c.Write()
				}
				if err := errors.Join(err, c.Finish()); err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*shape.Batch), "ns/write")
			})
		}
	}
}
