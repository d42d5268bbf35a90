package transport

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
)

// ErrExposed refuses to serve other machines without authenticating them.
var ErrExposed = errors.New("an address other than loopback needs mutual TLS, or the explicit choice to be insecure")

// Security says who may connect. The zero value allows only loopback addresses.
type Security struct {
	// TLS is used as both client and server, and must verify client
	// certificates. Package certs makes one.
	TLS *tls.Config
	// Insecure lets anyone who can reach the node read and change everything.
	Insecure bool
}

// Check says why a server may not listen at bound, if it may not.
func (s Security) Check(bound net.Addr) error {
	if s.TLS != nil {
		// With no pools of its own, TLS would trust every public authority.
		if s.TLS.ClientAuth != tls.RequireAndVerifyClientCert || s.TLS.ClientCAs == nil || s.TLS.RootCAs == nil {
			return errors.New("the TLS configuration is not mutual: it needs RootCAs, ClientCAs and RequireAndVerifyClientCert")
		}
		return nil
	}
	if tcp, ok := bound.(*net.TCPAddr); s.Insecure || ok && tcp.IP.IsLoopback() {
		return nil
	}
	return fmt.Errorf("cannot listen at %s: %w", bound, ErrExposed)
}

// Covers says why peers would refuse a node that advertises host, if its
// certificates show that they would.
func (s Security) Covers(host string) (err error) {
	// Callbacks choose their certificates only during a handshake.
	if s.TLS == nil || s.TLS.GetCertificate != nil || s.TLS.GetConfigForClient != nil {
		return nil
	}
	err = errors.New("there is none")
	for _, pair := range s.TLS.Certificates {
		if len(pair.Certificate) == 0 {
			continue
		}
		var leaf *x509.Certificate
		if leaf, err = x509.ParseCertificate(pair.Certificate[0]); err == nil {
			if err = leaf.VerifyHostname(host); err == nil {
				return nil
			}
		}
	}
	return fmt.Errorf("the node's certificate must cover %q, the host that it advertises: %w", host, err)
}

// Listen binds a TCP address that passes [Security.Check]. The caller adds TLS.
func (s Security) Listen(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if err := s.Check(resolved); err != nil {
		return nil, err
	}
	return net.Listen("tcp", resolved.String())
}

// clientTLS returns a configuration that verifies the server's chain but not yet
// its name. Discovery dials whatever a seed resolves to, so the name that
// matters is the one that the peer then advertises; see [checkCertificate].
func clientTLS(base *tls.Config) *tls.Config {
	config := base.Clone()
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) (err error) {
		options := x509.VerifyOptions{Roots: base.RootCAs, Intermediates: x509.NewCertPool()}
		for _, cert := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(cert)
		}
		if state.VerifiedChains, err = state.PeerCertificates[0].Verify(options); err != nil || base.VerifyConnection == nil {
			return err
		}
		return base.VerifyConnection(state)
	}
	return config
}

// checkCertificate says why the peer on a TLS connection may not advertise this address.
func checkCertificate(conn net.Conn, peer Hello) error {
	secured, ok := conn.(*tls.Conn)
	if !ok {
		return nil
	}
	host, _, err := net.SplitHostPort(string(peer.Address))
	if err == nil {
		err = secured.ConnectionState().PeerCertificates[0].VerifyHostname(host)
	}
	if err != nil {
		return fmt.Errorf("node %q advertises %q: %w", peer.Name, peer.Address, err)
	}
	return nil
}
