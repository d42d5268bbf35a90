// Package ec2 finds seed hosts among Amazon EC2 instances. Start with [New].
package ec2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"

	"github.com/quorate/quorate/cloud"
)

const credentialsRemedy = "attach an instance profile, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"

// New returns a provider of the private addresses of the matching instances in
// the account's region. The credentials need ec2:DescribeInstances.
func New(account aws.Config, config cloud.Config) (*cloud.Provider, error) {
	switch {
	case account.Region == "":
		return nil, errors.New("ec2: no region; name one, or set AWS_REGION")
	case account.Credentials == nil:
		return nil, fmt.Errorf("ec2: %w; %s", cloud.ErrCredentials, credentialsRemedy)
	}
	client := sdk.NewFromConfig(account)
	// Without MaxResults, EC2 does not page at all.
	query := &sdk.DescribeInstancesInput{Filters: filters(config), MaxResults: aws.Int32(1000)}
	return cloud.New("ec2", config, func(ctx context.Context) ([]string, error) {
		// The client's own error for this has no type to tell it by.
		if _, err := account.Credentials.Retrieve(ctx); err != nil {
			return nil, fmt.Errorf("%w; %s: %w", cloud.ErrCredentials, credentialsRemedy, err)
		}
		return list(ctx, sdk.NewDescribeInstancesPaginator(client, query))
	})
}

// literal escapes the wildcards in a filter's value.
var literal = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)

func filters(config cloud.Config) []types.Filter {
	all := []types.Filter{{Name: aws.String("instance-state-name"), Values: []string{string(types.InstanceStateNameRunning)}}}
	for _, key := range slices.Sorted(maps.Keys(config.Tags)) {
		all = append(all, types.Filter{Name: aws.String("tag:" + key), Values: []string{cmp.Or(literal.Replace(config.Tags[key]), "*")}})
	}
	if len(config.Zones) > 0 {
		all = append(all, types.Filter{Name: aws.String("availability-zone"), Values: slices.Clone(config.Zones)})
	}
	return all
}

func list(ctx context.Context, pages *sdk.DescribeInstancesPaginator) (addresses []string, err error) {
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return addresses, explain(err)
		}
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				if address := cmp.Or(aws.ToString(instance.PrivateIpAddress), ipv6(instance)); address != "" {
					addresses = append(addresses, address)
				}
			}
		}
	}
	return addresses, nil
}

// ipv6 is the address of an instance in a subnet without IPv4.
func ipv6(instance types.Instance) string {
	for _, nic := range instance.NetworkInterfaces {
		if nic.Attachment != nil && aws.ToInt32(nic.Attachment.DeviceIndex) == 0 && len(nic.Ipv6Addresses) > 0 {
			return cmp.Or(aws.ToString(instance.Ipv6Address), aws.ToString(nic.Ipv6Addresses[0].Ipv6Address))
		}
	}
	return aws.ToString(instance.Ipv6Address)
}

func explain(err error) error {
	reply, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return err
	}
	switch reply.ErrorCode() {
	case "AuthFailure", "InvalidClientTokenId", "SignatureDoesNotMatch", "RequestExpired":
		return fmt.Errorf("%w; check the key, its expiry and this machine's clock: %w", cloud.ErrCredentials, err)
	case "UnauthorizedOperation":
		return fmt.Errorf("%w; allow ec2:DescribeInstances on resource * in the role's policy: %w", cloud.ErrPermission, err)
	case "RequestLimitExceeded":
		return fmt.Errorf("%w: %w", cloud.ErrThrottled, err)
	}
	return err
}
