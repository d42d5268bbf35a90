package main

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorate/quorate/cloud"
	"github.com/quorate/quorate/cloud/internal/hostsfile"
)

// command returns a cloud's subcommand, with the flags that all of them share.
func command(name, machines, example string, connect func(context.Context, cloud.Config) (*cloud.Provider, error)) *cobra.Command {
	var (
		config cloud.Config
		tags   []string
		path   string
		once   bool
	)
	cmd := &cobra.Command{
		Use:     name,
		Short:   "List " + machines,
		Example: fmt.Sprintf("  quorate-seeds %s %s --tag cluster=shop --file /etc/quorate/unicast_hosts.txt", name, example),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.Tags, err = parseTags(tags); err != nil {
				return err
			}
			for i, zone := range config.Zones {
				config.Zones[i] = strings.ToLower(strings.TrimSpace(zone))
			}
			if err := config.Validate(); err != nil {
				return err
			}
			var file *hostsfile.File
			if cmd.Flags().Changed("file") {
				if file, err = hostsfile.Open(path); err != nil {
					return fmt.Errorf("--file: %w", err)
				}
			}
			provider, err := connect(cmd.Context(), config)
			if err != nil {
				return err
			}
			defer provider.Close()
			if file == nil {
				return show(cmd, provider)
			}
			return keep(cmd.Context(), provider, file, once, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&tags, "tag", nil, "a tag or label that machines must have, as `key=value`, or key for any value; repeat it for more")
	flags.StringSliceVar(&config.Zones, "zone", nil, "list only machines in these `zones`")
	flags.Uint16Var(&config.Port, "port", 0, "the machines' transport port (default: the node's own)")
	flags.DurationVar(&config.Refresh, "refresh", cloud.DefaultRefresh, "how often to ask the cloud")
	flags.DurationVar(&config.Timeout, "timeout", cloud.DefaultTimeout, "how long one listing may take")
	flags.StringVar(&path, "file", "", "the `path` of the file to keep (default: print the hosts once)")
	flags.BoolVar(&once, "once", false, "update the file once, and exit")
	return cmd
}

func parseTags(pairs []string) (map[string]string, error) {
	tags := map[string]string{}
	for _, pair := range pairs {
		key, value, hasValue := strings.Cut(pair, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if _, twice := tags[key]; twice {
			return nil, fmt.Errorf("--tag names %q twice, but a machine has one value for it", key)
		}
		// An unset shell variable must not widen the search to other clusters.
		if hasValue && value == "" {
			return nil, fmt.Errorf("--tag %q has no value; leave out the = to match any", pair)
		}
		tags[key] = value
	}
	return tags, nil
}

func show(cmd *cobra.Command, provider *cloud.Provider) error {
	hosts, err := provider.Seeds(cmd.Context())
	for _, host := range hosts {
		fmt.Fprintln(cmd.OutOrStdout(), host)
	}
	if err != nil {
		return failure{err}
	}
	return nil
}

// checkInterval is how often the file is compared with the provider's list. The
// provider decides when the cloud is asked.
const checkInterval = time.Second

func keep(ctx context.Context, provider *cloud.Provider, file *hostsfile.File, once bool, log *slog.Logger) error {
	var last string
	for ticks := time.Tick(checkInterval); ; {
		hosts, err := provider.Seeds(ctx)
		written, writeErr := file.Update(hosts, err == nil)
		if writeErr != nil {
			return failure{writeErr}
		}
		if written != nil {
			log.Info("wrote the hosts file", "hosts", written)
		}
		switch {
		case once && err != nil:
			return failure{err}
		case once || ctx.Err() != nil:
			return nil
		case err == nil && last != "":
			log.Info("the hosts file is current again")
			last = ""
		case err != nil && err.Error() != last:
			log.Warn("the hosts file may be out of date", "reason", err)
			last = err.Error()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
}
