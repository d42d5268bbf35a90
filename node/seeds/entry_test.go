package seeds

import (
	"errors"
	"strings"
	"testing"
)

func TestParseReadsNamesAndSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"N1.Example.com": "n1.example.com:9300", "my_pod-0.svc.:9301": "my_pod-0.svc.:9301", "1e100.example": "1e100.example:9300",
		strings.Repeat("a", 63) + ".b": strings.Repeat("a", 63) + ".b:9300",
	} {
		if got, err := Parse(text, DefaultPort); err != nil || got.String() != want {
			t.Errorf("Parse(%q) = %v, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]error{
		"": ErrHost, ":9301": ErrHost, "192.0.513": ErrHost, "3221225985": ErrHost, "192.0.2.010": ErrHost, "0x7f": ErrHost,
		"a b": ErrHost, strings.Repeat("a.", 200) + "b": ErrHost, "n1:+1": ErrPort, "n1:9300-9305": ErrPort, "n1:65536": ErrPort,
		strings.Repeat("a", 64) + ".b": ErrHost, "a." + strings.Repeat("b", 64): ErrHost, "a..b": ErrHost,
		"::1": ErrUnbracketed, "[::1]9300": ErrBrackets, "[192.0.2.1]": ErrBrackets, "[[::1]]": ErrBrackets, "[::g]": ErrIPv6,
	} {
		if _, err := Parse(text, DefaultPort); !errors.Is(err, want) {
			t.Errorf("Parse(%q) fails with %v; want %v", text, err, want)
		}
	}
}

func FuzzHostsFile(f *testing.F) {
	f.Add("# seeds\r\n192.0.2.1\n[fe80::1%1]:9301 # zone\nn1.example:\n\nbad host\n")
	f.Fuzz(func(t *testing.T, text string) {
		entries, _ := readHosts("hosts", strings.NewReader(text))
		for _, line := range entries {
			entry, err := Parse(line, DefaultPort)
			if err != nil {
				t.Fatalf("the file yielded %q: %v", line, err)
			}
			if again, err := Parse(entry.String(), 1); err != nil || again != entry {
				t.Fatalf("%q is read as %v, and that as %v, %v", line, entry, again, err)
			}
		}
	})
}
