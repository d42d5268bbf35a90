package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorate/quorate/node/certs"
)

func certsCommand() *cobra.Command {
	var (
		dir  string
		days uint16
	)
	cmd := &cobra.Command{
		Use:   "certs NAME[=HOST,...]...",
		Short: "Make a certificate authority, and certificates for nodes and clients",
		Long: `Write NAME.crt and NAME.key for each name, signed by the authority in the directory.
The first run makes the authority: ca.crt, which every node and client needs, and ca.key,
which only this command needs. No file is ever overwritten.

A node's certificate must cover the host that the node advertises. Each certificate
also covers its NAME and the loopback addresses.`,
		Example: "  quorate certs n1=10.0.0.1 n2=10.0.0.2 n3=n3.example.com,10.0.0.3 admin",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var requests []certs.Request
			for _, arg := range args {
				name, hosts, _ := strings.Cut(arg, "=")
				requests = append(requests, certs.Request{Name: name, Hosts: strings.Fields(strings.ReplaceAll(hosts, ",", " "))})
			}
			written, err := certs.Issue(dir, time.Duration(days)*24*time.Hour, requests...)
			for _, path := range written {
				fmt.Fprintln(cmd.OutOrStdout(), path)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "certs", "directory for the files")
	cmd.Flags().Uint16Var(&days, "days", 3*365, "how long the certificates are valid")
	return cmd
}
