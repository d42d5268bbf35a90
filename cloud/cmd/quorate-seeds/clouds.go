package main

import (
	"context"
	"fmt"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	azurecloud "github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/spf13/cobra"
	"google.golang.org/api/option"

	"github.com/quorate/quorate/cloud"
	"github.com/quorate/quorate/cloud/azure"
	"github.com/quorate/quorate/cloud/ec2"
	"github.com/quorate/quorate/cloud/gce"
)

// access is how the command finds its credentials and reaches each API. Tests
// give their own, so that they can never ask a metadata service or a real cloud.
type access struct {
	aws    func(ctx context.Context, region string) (aws.Config, error)
	google func() (*auth.Credentials, []option.ClientOption, error)
	azure  func(*arm.ClientOptions) (azcore.TokenCredential, error)
}

// usualAccess is each SDK's default chain of credentials.
func usualAccess() access {
	return access{
		aws: func(ctx context.Context, region string) (aws.Config, error) {
			return awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(region))
		},
		google: func() (*auth.Credentials, []option.ClientOption, error) {
			found, err := credentials.DetectDefault(&credentials.DetectOptions{Scopes: []string{gce.Scope}})
			return found, nil, err
		},
		azure: func(options *arm.ClientOptions) (azcore.TokenCredential, error) {
			return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{ClientOptions: options.ClientOptions})
		},
	}
}

func noCredentials(remedy string, err error) error {
	return failure{fmt.Errorf("%w; %s: %w", cloud.ErrCredentials, remedy, err)}
}

func (a access) ec2Command() *cobra.Command {
	var region string
	cmd := command("ec2", "Amazon EC2 instances", "--region eu-west-1", func(ctx context.Context, config cloud.Config) (*cloud.Provider, error) {
		account, err := a.aws(ctx, region)
		if err != nil {
			return nil, noCredentials("check AWS_PROFILE and the files in ~/.aws", err)
		}
		return ec2.New(account, config)
	})
	cmd.Flags().StringVar(&region, "region", "", "the region's `name` (default: $AWS_REGION, or the profile's)")
	return cmd
}

func (a access) gceCommand() *cobra.Command {
	var project string
	cmd := command("gce", "Google Compute Engine instances", "--project shop-prod", func(_ context.Context, config cloud.Config) (*cloud.Provider, error) {
		found, options, err := a.google()
		if err != nil {
			return nil, noCredentials("attach a service account to the instance, or set GOOGLE_APPLICATION_CREDENTIALS", err)
		}
		return gce.New(project, found, config, options...)
	})
	required(cmd, &project, "project", "the project's `id`")
	return cmd
}

var azureClouds = map[string]azurecloud.Configuration{
	"public": azurecloud.AzurePublic, "china": azurecloud.AzureChina, "government": azurecloud.AzureGovernment,
}

func (a access) azureCommand() *cobra.Command {
	var group azure.Group
	var name string
	cmd := command("azure", "Azure virtual machines", "--subscription $ID --resource-group shop", func(_ context.Context, config cloud.Config) (*cloud.Provider, error) {
		chosen, known := azureClouds[strings.ToLower(name)]
		if !known {
			return nil, fmt.Errorf("--cloud is %q, but must be public, china or government", name)
		}
		options := &arm.ClientOptions{ClientOptions: azcore.ClientOptions{Cloud: chosen}}
		credential, err := a.azure(options)
		if err != nil {
			return nil, noCredentials("check the AZURE_* variables", err)
		}
		return azure.New(group, credential, config, options)
	})
	required(cmd, &group.Subscription, "subscription", "the subscription's `id`")
	required(cmd, &group.Name, "resource-group", "the resource group's `name`")
	cmd.Flags().StringVar(&name, "cloud", "public", "the cloud's `name`: public, china or government")
	return cmd
}

func required(cmd *cobra.Command, value *string, name, usage string) {
	cmd.Flags().StringVar(value, name, "", usage)
	cobra.CheckErr(cmd.MarkFlagRequired(name))
}
