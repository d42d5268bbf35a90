package tla

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// release is a jar that can be downloaded.
type release struct{ url, sha256 string }

var stable = release{
	url:    "https://github.com/tlaplus/tlaplus/releases/download/v1.7.4/tla2tools.jar",
	sha256: "936a262061c914694dfd669a543be24573c45d5aa0ff20a8b96b23d01e050e88",
}

// ErrNoJar says that TLC has been neither named nor downloaded.
var ErrNoJar = errors.New("TLC's jar is not installed")

// TLC is an installation of the model checker.
type TLC struct{ java, jar string }

// Installed finds Java on the PATH, and the jar at TLA2TOOLS_JAR or else in
// the user's cache directory. It never uses the network.
func Installed() (TLC, error) {
	java, err := exec.LookPath("java")
	if err != nil {
		return TLC{}, errors.New("TLC needs Java, and there is no java on the PATH; install Java 11 or later, or use `quorate model`, which needs none")
	}
	if named := os.Getenv("TLA2TOOLS_JAR"); named != "" {
		if info, err := os.Stat(named); err != nil || info.IsDir() {
			return TLC{}, fmt.Errorf("TLA2TOOLS_JAR is %q, which is not a file; name tla2tools.jar, or unset it", named)
		}
		jar, err := filepath.Abs(named)
		return TLC{java, jar}, err
	}
	jar, err := cachedJar()
	if err != nil {
		return TLC{}, err
	}
	if _, err := os.Stat(jar); err != nil {
		return TLC{}, fmt.Errorf("%w at %s; run `quorate tlc` to download it, or set TLA2TOOLS_JAR", ErrNoJar, jar)
	}
	return TLC{java, jar}, nil
}

func cachedJar() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no place for TLC's jar: %w; set TLA2TOOLS_JAR", err)
	}
	return filepath.Join(cache, "quorate", "tla2tools-1.7.4.jar"), nil
}

// Fetch is like [Installed], but downloads release 1.7.4 into the cache
// directory if there is no jar.
func Fetch(ctx context.Context) (TLC, error) { return stable.fetch(ctx) }

func (r release) fetch(ctx context.Context) (TLC, error) {
	if tlc, err := Installed(); !errors.Is(err, ErrNoJar) {
		return tlc, err
	}
	jar, err := cachedJar()
	if err != nil {
		return TLC{}, err
	}
	if err := r.download(ctx, jar); err != nil {
		return TLC{}, fmt.Errorf("cannot download TLC: %w; get %s yourself and set TLA2TOOLS_JAR to it", err, r.url)
	}
	return Installed()
}

// download leaves nothing at path unless the whole jar arrived intact.
func (r release) download(ctx context.Context, path string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s", response.Status)
	}
	jar, err := io.ReadAll(io.LimitReader(response.Body, 64<<20))
	if err != nil {
		return err
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(jar)); sum != r.sha256 {
		return fmt.Errorf("its SHA-256 is %s, not %s", sum, r.sha256)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	partial := fmt.Sprintf("%s.%d.part", path, os.Getpid())
	defer func() { _ = os.Remove(partial) }()
	if err := os.WriteFile(partial, jar, 0o644); err != nil {
		return err
	}
	return os.Rename(partial, path)
}
