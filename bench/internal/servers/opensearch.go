package servers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/quorate/quorate/bench/internal/load"
)

// OpenSearchVariable names the conda environment that has OpenSearch.
const OpenSearchVariable = "QUORATE_OPENSEARCH"

// OpenSearch is the one in a conda environment. It writes to its home, so that is copied into dir.
func OpenSearch(environment, dir string) (Product, error) {
	environment, err := filepath.Abs(environment)
	if err != nil {
		return Product{}, err
	}
	home := filepath.Join(dir, "opensearch")
	if err := os.CopyFS(home, os.DirFS(filepath.Join(environment, "libexec", "opensearch"))); err != nil {
		return Product{}, fmt.Errorf("%s is not a conda environment with OpenSearch: %w", environment, err)
	}
	// Java looks up the machine's name. With a hosts file of its own, it asks no server.
	hostname, err := os.Hostname()
	hosts := filepath.Join(home, "hosts")
	err = errors.Join(err, os.WriteFile(hosts, fmt.Appendln(nil, loopback, "localhost", hostname), 0o644),
		os.MkdirAll(filepath.Join(home, "plugins"), 0o755), os.Chmod(dir, 0o755))
	return Product{
		// Each write stores every script again, so few keys suit it best.
		Name: "OpenSearch", Keys: load.Clients, scheme: "http", dial: dialOpenSearch,
		command: func(c *Cluster, n *Node) (*exec.Cmd, error) {
			own := n.Dir + "-config"
			if err := errors.Join(os.RemoveAll(own), os.CopyFS(own, os.DirFS(filepath.Join(home, "config")))); err != nil {
				return nil, err
			}
			cmd := exec.Command(filepath.Join(home, "bin", "opensearch"),
				zenArguments(c, n, "cluster.initial_cluster_manager_nodes="+c.joinVoters((*Node).name), "path.logs="+n.Dir+"-logs")...)
			cmd.Dir, cmd.Env = home, []string{
				"PATH=" + os.Getenv("PATH"), "OPENSEARCH_JAVA_HOME=" + filepath.Join(environment, "lib", "jvm"),
				"OPENSEARCH_PATH_CONF=" + own, "OPENSEARCH_TMPDIR=" + own, "OPENSEARCH_JAVA_OPTS=-Djdk.net.hosts.file=" + hosts,
			}
			return cmd, dropRoot(cmd, c.dir, own, filepath.Join(home, "logs"))
		},
	}, err
}
