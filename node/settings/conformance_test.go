package settings

import (
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"testing"

	"github.com/quorate/quorate/internal/vectors"
	"github.com/quorate/quorate/node/seeds"
)

// leniency matches what only the JDK reads as an address, each a likely slip:
// no host, a signed port, doubled brackets, and a numeric host that is not four
// plain decimal numbers.
var leniency = regexp.MustCompile(`^(:[^:]*)?$|:[+-]\d+$|^\[\[|^\d+(\.\d+){0,2}(:|$)|^(\d+\.)*0\d`)

var reasons = map[string][]error{
	"bad_brackets":       {seeds.ErrBrackets, seeds.ErrPort},
	"ipv6_not_bracketed": {seeds.ErrUnbracketed},
	"bad_port":           {seeds.ErrPort},
	"port_out_of_range":  {seeds.ErrPort},
	"bad_ipv6":           {seeds.ErrIPv6},
	"not_an_ip_literal":  {seeds.ErrHost, seeds.ErrIPv6, nil},
}

type hostVector struct {
	Input, Reason string
	OK            bool
	Addresses     []struct {
		IP   netip.Addr
		Port uint16
	}
	AsSetting []string `json:"as_setting"`
}

func TestHostsConformance(t *testing.T) {
	cases, lenient := 0, 0
	for _, vector := range vectors.Read[hostVector](t, "hosts.jsonl") {
		cases++
		entry, err := seeds.Parse(vector.Input, 9300)
		switch {
		case vector.OK && err != nil && leniency.MatchString(vector.Input):
			lenient++
		case vector.OK:
			if len(vector.Addresses) != 1 || entry.IP.WithZone("") != vector.Addresses[0].IP || entry.Port != vector.Addresses[0].Port {
				t.Errorf("%q is %v, %v; want %v", vector.Input, entry, err, vector.Addresses)
			}
		case entry.IP.IsValid() || !slices.ContainsFunc(reasons[vector.Reason], func(want error) bool { return errors.Is(err, want) }):
			t.Errorf("%q is %v, %v; want %s", vector.Input, entry, err, vector.Reason)
		}
		// The JDK reads an empty entry as loopback. Here it is no entry.
		want := slices.DeleteFunc(vector.AsSetting, func(entry string) bool { return entry == "" || entry == "[]" })
		if got := splitList([]string{vector.Input}); !slices.Equal(got, want) {
			t.Errorf("as a setting, %q lists %q; want %q", vector.Input, got, want)
		}
	}
	t.Logf("%d cases, of which %d are leniencies of the JDK that are refused here", cases, lenient)
}
