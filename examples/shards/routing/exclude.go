package routing

import (
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/quorate/quorate/protocol/cluster"
)

// The settings that name the nodes to drain, and the keys that hold them. Each
// is a list with commas, in which * stands for any text.
const (
	ExcludeName = "cluster.routing.allocation.exclude._name"
	ExcludeIP   = "cluster.routing.allocation.exclude._ip"
)

// Exclude replaces the list of one of the two settings. An empty list clears it.
func Exclude(setting, list string) (cluster.Txn, error) {
	if setting != ExcludeName && setting != ExcludeIP {
		return cluster.Txn{}, fmt.Errorf("%q is neither %s nor %s", setting, ExcludeName, ExcludeIP)
	}
	var patterns []string
	for pattern := range strings.SplitSeq(list, ",") {
		if pattern = strings.TrimSpace(pattern); pattern == "" {
			continue
		}
		if setting == ExcludeIP {
			pattern = strings.ToLower(pattern)
			if ip, err := netip.ParseAddr(pattern); err == nil {
				pattern = ip.Unmap().String()
			} else if !strings.Contains(pattern, "*") || strings.ContainsAny(pattern, " \t/") {
				return cluster.Txn{}, fmt.Errorf("%q is not an IP address or a pattern with *; give no port or mask, and put commas between entries", pattern)
			}
		}
		patterns = append(patterns, pattern)
	}
	if len(patterns) == 0 {
		return cluster.Do(cluster.Delete(setting)), nil
	}
	return cluster.Do(cluster.Put(setting, strings.Join(patterns, ","))), nil
}

// ipOf returns the host of an address, spelt as [Exclude] spells it.
func ipOf(address cluster.Address) string {
	host, _, err := net.SplitHostPort(string(address))
	if err != nil {
		return string(address)
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String()
	}
	return host
}

func listed(list, text string) bool {
	for pattern := range strings.SplitSeq(list, ",") {
		if matches(strings.TrimSpace(pattern), text) {
			return true
		}
	}
	return false
}

// matches gives only * a meaning, unlike [path.Match], since a name may hold any character.
func matches(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return pattern == text
	}
	text, found := strings.CutPrefix(text, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if found {
			_, text, found = strings.Cut(text, part)
		}
	}
	return found && strings.HasSuffix(text, parts[len(parts)-1])
}
