package cores

import (
	"errors"
	"strings"

	"github.com/quorate/quorate/internal/instant"
	"github.com/quorate/quorate/protocol/cluster"
	"github.com/quorate/quorate/statemachine"
)

var errNotApplied = errors.New("not every node applied every put")

type quorateCluster struct {
	synchronous
	cluster *instant.Cluster
	leader  *instant.Host
	txns    []cluster.Txn
}

func startQuorate(voters, others int) (driver, error) {
	c, err := instant.Start(voters, others, statemachine.Settings{})
	if err != nil {
		return nil, err
	}
	return &quorateCluster{cluster: c, leader: c.Leader()}, nil
}

func (c *quorateCluster) commit(keys []string, value string) error {
	c.txns = c.txns[:0]
	for _, key := range keys {
		// A fresh value, as the peers' proposals are, so that all hold as much memory.
		c.txns = append(c.txns, cluster.Do(cluster.Put(key, strings.Clone(value))))
	}
	if err := c.cluster.Commit(c.leader, c.txns...); err != nil {
		return err
	}
	revision := c.cluster.Answers[len(keys)-1].Revision
	for _, h := range c.cluster.Hosts {
		if h.State().Revision < revision {
			return errNotApplied
		}
	}
	return nil
}

func (c *quorateCluster) get(node int, key string) string {
	entry, _ := c.cluster.Hosts[node].State().Data.Get(key)
	return entry.Value
}
