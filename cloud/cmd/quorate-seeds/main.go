// Command quorate-seeds keeps a node's unicast_hosts.txt current from a cloud's
// list of running machines.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// failure marks an error as the result of a well-formed command, for exit
// status 1. Every other error is bad usage, for 2.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], usualAccess(), os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, access access, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "quorate-seeds",
		Short: "Keep a node's unicast_hosts.txt current from a cloud's running machines",
		Long: `Keep a node's unicast_hosts.txt current from a cloud's running machines.
The node needs discovery.seed_providers: file. If the cloud's API fails, the file keeps its hosts.`,
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(access.ec2Command(), access.gceCommand(), access.azureCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "quorate-seeds:", err)
	if errors.As(err, new(failure)) {
		return 1
	}
	return 2
}
