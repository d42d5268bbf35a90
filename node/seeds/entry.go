package seeds

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// DefaultPort is the transport port of an entry that names none.
const DefaultPort = 9300

// Why an entry is refused.
var (
	ErrBrackets    = errors.New("brackets hold an IPv6 address, and only :port may follow them")
	ErrUnbracketed = errors.New("it has several colons; write one host:port with no scheme, and an IPv6 address in brackets, as in [::1]:9300")
	ErrIPv6        = errors.New("the text in brackets is not an IPv6 address")
	ErrPort        = errors.New("the port must be one number from 0 to 65535")
	ErrHost        = errors.New("the host is neither an IP address nor a host name")
)

// Entry is one seed: an IP address, or else a name to look up.
type Entry struct {
	IP   netip.Addr
	Name string
	Port uint16
}

// Lengths are checked apart, since a counted repeat compiles to that many copies.
var (
	labels  = regexp.MustCompile(`^([\w-]+\.)*[\w-]+\.?$`)
	numeric = regexp.MustCompile(`(^|\.)(\d+|0[xX][[:xdigit:]]+)\.?$`)
)

const (
	maxHostName = 254
	maxLabel    = 63
)

// isHostName wants a last label that is no number, since some resolvers would
// read 192.0.513 or 0x7f as an address.
func isHostName(host string) bool {
	return len(host) <= maxHostName && labels.MatchString(host) && !numeric.MatchString(host) &&
		!slices.ContainsFunc(strings.Split(host, "."), func(label string) bool { return len(label) > maxLabel })
}

// Parse reads host, host:port, [ipv6] or [ipv6]:port.
func Parse(text string, defaultPort uint16) (Entry, error) {
	entry, err := parse(text, defaultPort)
	if err != nil {
		return Entry{}, fmt.Errorf("%.300q: %w", text, err)
	}
	return entry, nil
}

func parse(text string, defaultPort uint16) (Entry, error) {
	host, port, _ := strings.Cut(text, ":")
	inner, bracketed := strings.CutPrefix(text, "[")
	if bracketed {
		var closed bool
		host, port, closed = strings.Cut(inner, "]")
		if !closed || !strings.Contains(host, ":") || port != "" && port[0] != ':' {
			return Entry{}, ErrBrackets
		}
		port = strings.TrimPrefix(port, ":")
	} else if strings.Contains(port, ":") {
		return Entry{}, ErrUnbracketed
	}

	entry := Entry{Port: defaultPort}
	if port != "" {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil {
			return Entry{}, ErrPort
		}
		entry.Port = uint16(number)
	}
	ip, err := netip.ParseAddr(host)
	switch {
	case err == nil && len(host) <= maxHostName:
		entry.IP = ip.Unmap()
	case bracketed:
		return Entry{}, ErrIPv6
	case !isHostName(host):
		return Entry{}, ErrHost
	default:
		entry.Name = strings.ToLower(host)
	}
	return entry, nil
}

// String returns the entry in a form that [Parse] reads, with its port.
func (e Entry) String() string {
	if e.IP.IsValid() {
		return netip.AddrPortFrom(e.IP, e.Port).String()
	}
	return e.Name + ":" + strconv.Itoa(int(e.Port))
}
