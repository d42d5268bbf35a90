// Package gce finds seed hosts among Google Compute Engine instances. Start with [New].
package gce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/auth"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/quorate/quorate/cloud"
)

// Scope is the least OAuth scope that the credentials need.
const Scope = compute.ComputeReadonlyScope

const credentialsRemedy = "attach a service account to the instance, or set GOOGLE_APPLICATION_CREDENTIALS"

// New returns a provider of the internal addresses of the project's matching
// instances. Config.Tags are labels, not network tags. The credentials need
// compute.instances.list. The options go to the SDK's client.
func New(project string, credentials *auth.Credentials, config cloud.Config, options ...option.ClientOption) (*cloud.Provider, error) {
	switch {
	case project == "":
		return nil, errors.New("gce: name the project")
	case credentials == nil:
		return nil, fmt.Errorf("gce: %w; %s", cloud.ErrCredentials, credentialsRemedy)
	}
	query, err := filter(config.Tags)
	if err != nil {
		return nil, err
	}
	// The SDK changes the credentials that it is given, and the caller may share them.
	own := *credentials
	service, err := compute.NewService(context.Background(), append(slices.Clip(options), option.WithAuthCredentials(&own))...)
	if err != nil {
		return nil, fmt.Errorf("gce: %w", err)
	}
	return cloud.New("gce", config, func(ctx context.Context) ([]string, error) {
		// The client's own error for this has no one type to tell it by.
		if _, err := own.Token(ctx); err != nil {
			return nil, fmt.Errorf("%w; %s: %w", cloud.ErrCredentials, credentialsRemedy, err)
		}
		return list(service.Instances.AggregatedList(project).Filter(query).Context(ctx), config)
	})
}

// label also keeps a key or value from being read as part of the filter's syntax.
var label = regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$`)

func filter(labels map[string]string) (string, error) {
	terms := []string{`(status = "RUNNING")`}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		switch value := labels[key]; {
		case !label.MatchString(key) || !label.MatchString(value):
			return "", fmt.Errorf("gce: no instance can have the label %.200q: keys and values are up to 63 lower-case letters, digits, _ and -", key+"="+value)
		case value == "":
			terms = append(terms, "(labels."+key+":*)")
		default:
			terms = append(terms, "(labels."+key+` = "`+value+`")`)
		}
	}
	return strings.Join(terms, " "), nil
}

// partialSuccess keeps one zone's outage from hiding the others. The call's
// documentation recommends it, but the SDK has no method for it.
var partialSuccess = googleapi.QueryParameter("returnPartialSuccess", "true")

func list(call *compute.InstancesAggregatedListCall, config cloud.Config) (addresses []string, err error) {
	unreachable := map[string]bool{}
	for more := true; more; {
		page, err := call.Do(partialSuccess)
		if err != nil {
			return addresses, explain(err)
		}
		call, more = call.PageToken(page.NextPageToken), page.NextPageToken != ""
		for _, scope := range page.Unreachables {
			unreachable[path.Base(scope)] = true
		}
		for scope, found := range page.Items {
			zone := path.Base(scope)
			if found.Warning != nil && found.Warning.Code == "UNREACHABLE" {
				unreachable[zone] = true
			}
			for _, instance := range found.Instances {
				if address := address(instance); address != "" && config.InZone(zone) {
					addresses = append(addresses, address)
				}
			}
		}
	}
	maps.DeleteFunc(unreachable, func(zone string, _ bool) bool { return !config.InZone(zone) })
	if len(unreachable) > 0 {
		return addresses, fmt.Errorf("the API could not reach the zones %q", slices.Sorted(maps.Keys(unreachable)))
	}
	return addresses, nil
}

func address(instance *compute.Instance) string {
	if instance == nil || len(instance.NetworkInterfaces) == 0 || instance.NetworkInterfaces[0] == nil {
		return ""
	}
	return cmp.Or(instance.NetworkInterfaces[0].NetworkIP, instance.NetworkInterfaces[0].Ipv6Address)
}

func explain(err error) error {
	reply, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return err
	}
	because := func(reasons ...string) bool {
		return slices.ContainsFunc(reply.Errors, func(item googleapi.ErrorItem) bool { return slices.Contains(reasons, item.Reason) })
	}
	switch {
	case reply.Code == http.StatusUnauthorized:
		return fmt.Errorf("%w; %s: %w", cloud.ErrCredentials, credentialsRemedy, err)
	case reply.Code == http.StatusTooManyRequests || because("rateLimitExceeded", "userRateLimitExceeded"):
		return fmt.Errorf("%w: %w", cloud.ErrThrottled, err)
	case because("accessNotConfigured"):
		return fmt.Errorf("%w; enable the Compute Engine API in the project: %w", cloud.ErrPermission, err)
	case because("insufficientPermissions"):
		return fmt.Errorf("%w; give the instance the access scope compute-ro or cloud-platform: %w", cloud.ErrPermission, err)
	case reply.Code == http.StatusForbidden:
		return fmt.Errorf("%w; grant the service account compute.instances.list, as roles/compute.viewer does: %w", cloud.ErrPermission, err)
	case reply.Code == http.StatusNotFound:
		return fmt.Errorf("check the project's id: %w", err)
	}
	return err
}
