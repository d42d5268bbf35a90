package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// AuthorityName is the base name of the authority's files.
	AuthorityName = "ca"

	authorityLife = 20 * 365 * 24 * time.Hour
	// clockSkew lets a machine whose clock is behind accept a new certificate.
	clockSkew = time.Hour
)

// The length is checked apart, since a counted repeat compiles to that many copies.
var nameLetters = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// validName reports whether name is safe as both a file name and a host name.
func validName(name string) bool { return len(name) <= 240 && nameLetters.MatchString(name) }

// Request asks for the certificate of one node or client.
type Request struct {
	// Name is the base name of its files.
	Name string
	// Hosts are the names and IP addresses that it advertises or is called by.
	// Its own name and the loopback addresses are always added.
	Hosts []string
}

// Issue writes NAME.crt and NAME.key in dir for each request, valid for this
// long, and returns the paths that it wrote. It signs with the authority in dir,
// which it first makes if there is none. It never overwrites a file.
func Issue(dir string, life time.Duration, requests ...Request) (written []string, err error) {
	if life <= 0 {
		return nil, errors.New("a certificate must be valid for some time")
	}
	var templates []*x509.Certificate
	for i, r := range requests {
		template, err := r.template()
		switch {
		case err != nil:
			return nil, err
		case slices.ContainsFunc(requests[:i], func(other Request) bool { return strings.EqualFold(other.Name, r.Name) }):
			return nil, fmt.Errorf("%q is named twice", r.Name)
		case taken(dir, r.Name):
			return nil, fmt.Errorf("%s already has files for %q; remove them to renew it", dir, r.Name)
		}
		templates = append(templates, template)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if !taken(dir, AuthorityName) {
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: "Quorate authority"}, KeyUsage: x509.KeyUsageCertSign,
			IsCA: true, MaxPathLenZero: true, BasicConstraintsValid: true,
		}
		if written, err = sign(dir, AuthorityName, template, max(life, authorityLife), nil); err != nil {
			return written, err
		}
	}
	authority, err := loadPair(paths(dir, AuthorityName))
	if err != nil {
		return written, err
	}
	for i, template := range templates {
		files, err := sign(dir, requests[i].Name, template, life, &authority)
		if written = append(written, files...); err != nil {
			return written, err
		}
	}
	return written, nil
}

func (r Request) template() (*x509.Certificate, error) {
	if !validName(r.Name) || strings.EqualFold(r.Name, AuthorityName) {
		return nil, fmt.Errorf("%q cannot name a certificate: use letters, digits, '.', '_' and '-', and not %q", r.Name, AuthorityName)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: r.Name}, KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range slices.Concat(r.Hosts, []string{r.Name, "localhost", "127.0.0.1", "::1"}) {
		if ip := net.ParseIP(strings.Trim(host, "[]")); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if validName(strings.TrimPrefix(host, "*.")) {
			template.DNSNames = append(template.DNSNames, host)
		} else {
			return nil, fmt.Errorf("%q is neither a host name nor an IP address; leave out any port", host)
		}
	}
	return template, nil
}

func paths(dir, name string) (certFile, keyFile string) {
	return filepath.Join(dir, name+".crt"), filepath.Join(dir, name+".key")
}

func taken(dir, name string) bool {
	certFile, keyFile := paths(dir, name)
	_, certErr := os.Lstat(certFile)
	_, keyErr := os.Lstat(keyFile)
	return certErr == nil || keyErr == nil
}

// sign writes a new key and its certificate, which signs itself if authority is nil.
func sign(dir, name string, template *x509.Certificate, life time.Duration, authority *tls.Certificate) ([]string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-clockSkew), time.Now().Add(life)
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	certFile, keyFile := paths(dir, name)
	if err := writePEM(keyFile, 0o600, &pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}); err != nil {
		return nil, err
	}
	if err := writePEM(certFile, 0o644, &pem.Block{Type: "CERTIFICATE", Bytes: certDER}); err != nil {
		return []string{keyFile}, err
	}
	return []string{certFile, keyFile}, nil
}

func writePEM(path string, mode fs.FileMode, block *pem.Block) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return errors.Join(pem.Encode(f, block), f.Close())
}
