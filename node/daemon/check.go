package daemon

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/quorate/quorate/node"
	"github.com/quorate/quorate/node/certs"
	"github.com/quorate/quorate/node/settings"
	"github.com/quorate/quorate/node/storage"
	"github.com/quorate/quorate/node/transport"
)

// Check returns what [Start] would refuse in the settings, as far as that shows
// without binding a port, looking up a name or opening the data directory.
func Check(s *settings.Settings) error {
	_, _, err := prepare(s)
	return err
}

// prepare checks the settings, and returns the security of the transport and of HTTP.
func prepare(s *settings.Settings) (peers, web transport.Security, err error) {
	peers.Insecure, web.Insecure = s.Insecure, s.Insecure
	if s.TLS != (settings.TLSFiles{}) {
		if peers.TLS, err = certs.Load(s.TLS.CA, s.TLS.Certificate, s.TLS.Key); err != nil {
			return peers, web, badSetting{fmt.Errorf("tls.*: %w", err)}
		}
	}
	if s.HTTPTLS {
		web.TLS = peers.TLS
	}
	return peers, web, cmp.Or(checkHost("http", s.HTTP, web), checkHost("transport", s.Transport, peers), checkAdvertised(s), checkDataDir(s.DataDir))
}

func checkHost(kind string, at settings.Endpoint, security transport.Security) error {
	if ip := net.ParseIP(at.Host); ip != nil {
		if err := security.Check(&net.TCPAddr{IP: ip, Port: int(at.Ports.First)}); err != nil {
			return exposed(kind, err)
		}
	}
	return nil
}

func checkAdvertised(s *settings.Settings) error {
	if host := cmp.Or(s.PublishHost, s.Transport.Host); net.ParseIP(host).IsUnspecified() {
		return badSetting{fmt.Errorf("other nodes cannot dial %s: set network.publish_host", host)}
	}
	return nil
}

// checkDataDir keeps a node that was started without its settings from forming
// a new cluster in the directory that holds those of the real one.
func checkDataDir(dir string) error {
	inner, _ := fs.Glob(os.DirFS(dir), "*/"+storage.IdentityName)
	if _, err := os.Stat(filepath.Join(dir, storage.IdentityName)); err != nil && len(inner) > 0 {
		return badSetting{fmt.Errorf("path.data is %s, which holds another node's directory, %s; pass the node's --config, or set path.data", dir, filepath.Dir(inner[0]))}
	}
	return nil
}

func exposed(kind string, err error) error {
	return badSetting{fmt.Errorf("%s: %w; set tls.* (`quorate certs` makes the files), or network.insecure", kind, err)}
}

type badSetting struct{ error }

func (b badSetting) Unwrap() []error { return []error{b.error, node.ErrConfig} }
