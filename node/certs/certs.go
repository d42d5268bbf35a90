// Package certs makes and loads the certificates for mutual TLS.
//
// [Issue] writes a certificate authority and certificates signed by it. [Load]
// turns one of them, or any other PEM files, into a configuration for a node.
package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// Load returns a configuration that presents the certificate, and trusts only
// the authorities in caFile, as both client and server.
func Load(caFile, certFile, keyFile string) (*tls.Config, error) {
	authorities, err := readPEM(caFile)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	pair, err := loadPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	// Peers would refuse it anyway, but in their logs and not in this node's.
	options := x509.VerifyOptions{Roots: pool, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	for _, der := range pair.Certificate[1:] {
		cert, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", certFile, err)
		}
		options.Intermediates.AddCert(cert)
	}
	if _, err := pair.Leaf.Verify(options); err != nil {
		return nil, fmt.Errorf("%s is not valid under %s: %w", certFile, caFile, err)
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{pair},
		RootCAs:      pool,
		ClientCAs:    pool,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	}, nil
}

func loadPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := readPEM(certFile)
	key, keyErr := readPEM(keyFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s with %s: %w", certFile, keyFile, err)
	}
	return pair, nil
}

// readPEM drops a byte order mark, behind which the first block would be skipped.
func readPEM(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}
