package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorate/quorate/internal/processes"
	"github.com/quorate/quorate/protocol/cluster"
	"github.com/quorate/quorate/statemachine"
)

func demoCommand() *cobra.Command {
	var keep bool
	cmd := &cobra.Command{
		Use: "demo", Short: "Start three local nodes, kill the leader and watch the failover", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := runDemo(cmd.Context(), cmd.OutOrStdout(), keep); err != nil {
				return failure{err}
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "then leave the nodes running until interrupted")
	return cmd
}

func runDemo(ctx context.Context, out io.Writer, keep bool) (err error) {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "quorate-demo-")
	if err != nil {
		return err
	}
	c := processes.New(processes.Options{Binary: binary, Dir: dir})
	defer func() {
		closeErr := c.Close()
		// Ctrl-C reaches the nodes too, which then stop unasked.
		if ctx.Err() != nil {
			closeErr = nil
		}
		err = errors.Join(err, closeErr, os.RemoveAll(dir))
	}()

	limited, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := (demo{limited, out, c, time.Now()}).play(); err != nil {
		return err
	}
	if keep {
		fmt.Fprintf(out, "The nodes run until you press Ctrl-C. In another terminal, try:\n  quorate status --url %s\n", c.Nodes()[0].URL())
		<-ctx.Done()
	}
	return nil
}

type demo struct {
	ctx     context.Context
	out     io.Writer
	cluster *processes.Cluster
	began   time.Time
}

func (d demo) say(format string, args ...any) {
	fmt.Fprintf(d.out, "%5.2f s  %s\n", time.Since(d.began).Seconds(), fmt.Sprintf(format, args...))
}

func (d demo) play() error {
	d.say("Starting three `quorate node` processes on loopback, in a temporary directory.")
	if err := d.cluster.Form(d.ctx, "n1", "n2", "n3"); err != nil {
		return err
	}
	leader, status, err := d.cluster.Settle(d.ctx)
	if err != nil {
		return err
	}
	d.say("They found each other and elected %s.\n\n%s", leader.Name, statusText(status))
	follower := d.cluster.Others(leader)[0]
	if _, err := follower.Client().Submit(d.ctx, cluster.Do(cluster.Put("before", "safe"))); err != nil {
		return err
	}
	d.say("Wrote before=safe through %s. A majority has it on disk.", follower.Name)

	// Nodes that have just voted hold off from another election, which would blur the figure.
	time.Sleep(statemachine.DefaultSettings().ElectionDuration)
	d.say("Killing the leader, %s, with no warning.", leader.Name)
	killed := time.Now()
	leader.Kill()
	// A write that was on its way to the dead leader has an unknown outcome. This one may be repeated.
	if err := processes.Retry(d.ctx, func() error {
		_, err := follower.Client().Submit(d.ctx, cluster.Do(cluster.Put("after", "too")))
		return err
	}); err != nil {
		return err
	}
	gap := time.Since(killed).Round(time.Millisecond)
	if status, err = follower.Client().Status(d.ctx); err != nil {
		return err
	}
	d.say("The other two elected %s, and committed after=too %v after the kill.\n\n%s", status.Leader, gap, statusText(status))

	d.say("Restarting %s on its old data directory.", leader.Name)
	if err := leader.Start(d.ctx); err != nil {
		return err
	}
	if _, status, err = d.cluster.Settle(d.ctx); err != nil {
		return err
	}
	batch, err := leader.Client().List(d.ctx, "")
	if err != nil {
		return err
	}
	d.say("It rejoined under %s and caught up. It now reads:\n\n%s\n%s", status.Leader, listText(batch), statusText(status))
	return nil
}
