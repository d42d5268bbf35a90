package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/quorate/quorate/bench/internal/servers"
)

// commandLine runs `quorate` for each request. It has no command for a
// transaction, and a thousand watching processes would measure the system.
type commandLine struct{ server }

func openCommandLine(ctx context.Context, w *workload) ([]operation, func() error, error) {
	s, err := startServer(ctx, w)
	if err != nil {
		return nil, nil, err
	}
	if _, err := w.fill(s.client().submit).take(ctx); err != nil {
		return nil, nil, errors.Join(err, s.cluster.Close())
	}
	c := commandLine{s}
	command := func(args ...string) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := c.run(ctx, "", args...)
			return err
		}
	}
	return []operation{
		w.write(c), w.read(c), w.list(c.list),
		once("Backup", command("backup", w.backupFile()), w.checkBackup),
		once(restore, command("restore", w.backupFile(), w.restoredDir()), w.checkRestored),
		once(cleanRestart, func(ctx context.Context) error {
			if err := s.chosen().Stop(); err != nil {
				return err
			}
			return c.start(ctx, s.chosen())
		}, s.cluster.Settle),
		once(killRestart, func(ctx context.Context) error {
			s.chosen().Kill()
			return c.start(ctx, s.chosen())
		}, s.cluster.Settle),
		once(join, func(ctx context.Context) error {
			added, err := s.cluster.Add(1)
			if err != nil {
				return err
			}
			return c.start(ctx, added[0])
		}),
	}, s.cluster.Close, nil
}

// start starts the one node that is down.
func (c commandLine) start(ctx context.Context, n *servers.Node) error {
	if _, err := c.cluster.Start(ctx); err != nil {
		return err
	}
	return c.serves(ctx, n.Client)
}

func (c commandLine) run(ctx context.Context, input string, args ...string) (string, error) {
	var out, complaint strings.Builder
	cmd := exec.CommandContext(ctx, c.binary, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &complaint
	cmd.Env = []string{"QUORATE_URL=" + c.chosen().URL()}
	if ca, cert, key := c.certificates(); c.tls {
		cmd.Env = append(cmd.Env, "QUORATE_CA="+ca, "QUORATE_CERT="+cert, "QUORATE_KEY="+key)
	}
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("quorate %s: %w: %s", args[0], err, &complaint)
	}
	return out.String(), nil
}

func (c commandLine) Put(ctx context.Context, key, value string) error {
	_, err := c.run(ctx, value, "put", key)
	return err
}

func (c commandLine) Get(ctx context.Context, key string) (string, error) {
	return c.run(ctx, "", "get", key)
}

func (c commandLine) list(ctx context.Context) (int, error) {
	out, err := c.run(ctx, "", "get", "--prefix", listPrefix)
	return strings.Count(out, "\n"+listPrefix), err
}
