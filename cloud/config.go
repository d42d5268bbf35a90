// Package cloud finds a cluster's seed hosts by asking a cloud which machines
// are running.
//
// Start with New in package ec2, gce or azure. Each returns a [Provider] for
// node.Config.SeedProviders, and compiles only its own cloud's SDK.
package cloud

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Defaults of a [Config].
const (
	DefaultRefresh = 30 * time.Second
	DefaultTimeout = 30 * time.Second
)

// Why a listing failed. The error that matches one also names the way out.
var (
	ErrCredentials = errors.New("no valid credentials")
	ErrPermission  = errors.New("permission denied")
	ErrThrottled   = errors.New("over the API's rate limit; ask less often, or from fewer machines")
	ErrNoMachines  = errors.New("no running machine matches")
)

// Config says which running machines are seed hosts, and how often to ask.
type Config struct {
	// Tags are the tags, or on GCE the labels, that a machine must all have. An
	// empty value matches any. There must be one, since nodes dial every match.
	Tags map[string]string
	// Zones, unless empty, are the zones that a machine may be in.
	Zones []string
	// Port is the machines' transport port. 0 leaves it to the node's default for seed hosts.
	Port uint16
	// Refresh is how long a list is used before the cloud is asked again.
	Refresh time.Duration
	// Timeout bounds one listing, with all its pages and retries.
	Timeout time.Duration
}

// Validate says what is wrong with the configuration, if anything.
func (c Config) Validate() error {
	switch {
	case len(c.Tags) == 0:
		return errors.New("name at least one tag, or every machine would be a seed host")
	case c.Refresh != 0 && (c.Refresh < time.Second || c.Refresh > 24*time.Hour):
		return fmt.Errorf("the refresh interval is %v, but must be from 1s to 24h", c.Refresh)
	case c.Timeout < 0:
		return fmt.Errorf("the timeout is %v, but must be positive", c.Timeout)
	case slices.ContainsFunc(c.Zones, blank):
		return errors.New("a zone has no name")
	}
	for key := range c.Tags {
		if blank(key) {
			return errors.New("a tag has no name")
		}
	}
	return nil
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// InZone reports whether a machine may be in this zone.
func (c Config) InZone(zone string) bool { return len(c.Zones) == 0 || slices.Contains(c.Zones, zone) }
