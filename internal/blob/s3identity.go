package blob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
)

// identity is the source of credentials that the SDK chose. It adds the
// source's name to errors.
type identity struct {
	provider aws.CredentialsProvider
	source   string
	// worked reports that the source has given credentials before.
	worked atomic.Bool
}

const ssoSource = "the SSO login of profile PROFILE (`aws sso login --profile PROFILE` renews it)"

// sourceNames lists the SDK's kinds of source. The first of a chain names it.
var sourceNames = map[aws.CredentialSource]string{
	aws.CredentialSourceEnvVars:              "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
	aws.CredentialSourceEnvVarsSTSWebIDToken: "AWS_WEB_IDENTITY_TOKEN_FILE",
	aws.CredentialSourceHTTP:                 "the container's role",
	aws.CredentialSourceIMDS:                 "the instance's role",
	aws.CredentialSourceProfile:              "the keys of profile PROFILE",
	aws.CredentialSourceProfileProcess:       "the credential_process of profile PROFILE",
	aws.CredentialSourceProfileSSOLegacy:     ssoSource,
	aws.CredentialSourceSSO:                  ssoSource,
	aws.CredentialSourceProfileSourceProfile: "the role_arn of profile PROFILE",
	aws.CredentialSourceProfileNamedProvider: "the role_arn of profile PROFILE",
}

// chooseIdentity returns nil, for anonymous requests, only if no source of
// credentials is configured and the machine has no role. A machine's role is
// asked for only when the endpoint is AWS, as it means nothing elsewhere.
func chooseIdentity(ctx context.Context, provider aws.CredentialsProvider, onAWS, mustSign bool) (*identity, error) {
	if (os.Getenv("AWS_ACCESS_KEY_ID") == "") != (os.Getenv("AWS_SECRET_ACCESS_KEY") == "") {
		return nil, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set; set both or neither")
	}
	env, err := config.NewEnvConfig()
	if err != nil {
		return nil, errConfiguration(err)
	}
	profile := cmp.Or(env.SharedConfigProfile, config.DefaultSharedConfigProfile)
	var chain []aws.CredentialSource
	if described, ok := provider.(aws.CredentialProviderSource); ok {
		chain = described.ProviderSources()
	}
	source := "profile PROFILE"
	if len(chain) > 0 {
		source = cmp.Or(sourceNames[chain[0]], source)
	}
	chosen := &identity{provider: provider, source: strings.ReplaceAll(source, "PROFILE", profile)}
	chosen.worked.Store(mustSign)
	// The instance's role is what the SDK falls back on.
	if !slices.Equal(chain, []aws.CredentialSource{aws.CredentialSourceIMDS}) {
		return chosen, nil
	}
	if err := checkSourceProfile(ctx, env, profile); err != nil {
		return nil, err
	}
	switch {
	case !onAWS && mustSign:
		return nil, errors.New("the AWS credentials that were in use are no longer configured")
	case !onAWS:
		return nil, nil
	}
	if _, err := chosen.Retrieve(ctx); err != nil && !mustSign {
		return nil, ctx.Err()
	}
	return chosen, nil
}

// checkSourceProfile fails if a profile's source_profile doesn't exist. The
// SDK takes that for a missing default profile, and goes on without it.
func checkSourceProfile(ctx context.Context, env config.EnvConfig, profile string) error {
	_, err := config.LoadSharedConfigProfile(ctx, profile, func(o *config.LoadSharedConfigOptions) {
		o.ConfigFiles = []string{cmp.Or(env.SharedConfigFile, config.DefaultSharedConfigFilename())}
		o.CredentialsFiles = []string{cmp.Or(env.SharedCredentialsFile, config.DefaultSharedCredentialsFilename())}
	})
	if errors.As(err, new(config.SharedConfigAssumeRoleError)) {
		return errConfiguration(err)
	}
	return nil
}

// Retrieve implements [aws.CredentialsProvider].
func (i *identity) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := i.provider.Retrieve(ctx)
	if err == nil {
		i.worked.Store(true)
		return credentials, nil
	}
	cause := strings.TrimPrefix(err.Error(), "failed to refresh cached credentials, ")
	// The SDK quotes the output, keys and all, and errors go into the Raft log.
	if strings.Contains(cause, "parse failed of process output") {
		cause = "its output is not the JSON that AWS specifies"
	}
	// The SDK strips the outer quotes of `"/my tools/keys" "my account"`. The shell then
	// exits with 127 for a missing command, or with 2 for an unmatched quote.
	if strings.HasSuffix(cause, "exit status 127") || strings.HasSuffix(cause, "exit status 2") {
		cause += "; if the command both starts and ends with a quote, put `env` before it"
	}
	return credentials, &credentialsError{
		message:   fmt.Sprintf("getting AWS credentials from %s: %s", i.source, cause),
		transient: i.worked.Load() || sdkRetries(err),
	}
}

// credentialsError wraps nothing, so that an answer from STS can't be taken
// for one from S3.
type credentialsError struct {
	message   string
	transient bool
}

func (e *credentialsError) Error() string { return e.message }
