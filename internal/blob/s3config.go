package blob

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

const (
	awsEndpoint = "https://s3.amazonaws.com"
	// s3Tries bounds the tries at one request. Past it the attempt fails, and
	// the cluster retries the task.
	s3Tries = 6
	// stallTimeout ends a transfer that has stopped. Waiting for storage counts
	// as a task's progress, so nothing else would.
	stallTimeout = time.Minute
	// roleTimeout is short because, outside AWS, nothing answers.
	roleTimeout = 3 * time.Second
)

// s3Clients keeps connections and credentials from one call to the next.
var s3Clients struct {
	sync.Mutex
	env    string
	client *S3
}

// S3FromEnv returns the S3 store that the AWS variables and profile describe.
func S3FromEnv() (*S3, error) {
	var env strings.Builder
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "AWS_") {
			env.WriteString(variable + "\x00")
		}
	}
	s3Clients.Lock()
	defer s3Clients.Unlock()
	if s3Clients.client == nil || s3Clients.env != env.String() {
		client, err := newS3()
		if err != nil {
			return nil, err
		}
		s3Clients.env, s3Clients.client = env.String(), client
	}
	return s3Clients.client, nil
}

func newS3() (*S3, error) {
	profile, err := loadProfile()
	if err != nil {
		return nil, err
	}
	address := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), profile["endpoint_url"], awsEndpoint)
	endpoint, err := url.Parse(address)
	if err != nil || endpoint.Host == "" || strings.Trim(endpoint.Path, "/") != "" ||
		endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, fmt.Errorf("the S3 endpoint %q is not of the form https://HOST[:PORT]; check AWS_ENDPOINT_URL", address)
	}
	options := &minio.Options{
		Creds:      credentials.NewChainCredentials(credentialSources(endpoint.Hostname())),
		Secure:     endpoint.Scheme == "https",
		MaxRetries: s3Tries,
	}
	// AWS tells each bucket's region, and buckets may be in several. Other
	// servers, and AWS endpoints named outright, have one.
	if address != awsEndpoint {
		options.Region = cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile["region"])
	}
	core, err := minio.NewCore(endpoint.Host, options)
	if err != nil {
		return nil, fmt.Errorf("the S3 endpoint %s: %w", address, err)
	}
	return &S3{core: core, endpoint: address}, nil
}

// credentialSources lists where to look, in order. A machine's own role is
// asked for only when the endpoint is AWS, as it means nothing elsewhere.
func credentialSources(host string) []credentials.Provider {
	sources := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	roleNamed := cmp.Or(os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"),
		os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"), os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")) != ""
	onAWS := strings.HasSuffix(host, ".amazonaws.com") || strings.HasSuffix(host, ".amazonaws.com.cn")
	if roleNamed || onAWS && !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		sources = append(sources, &credentials.IAM{Client: &http.Client{Timeout: roleTimeout}})
	}
	return sources
}

// loadProfile returns the chosen profile's settings from the AWS config file.
func loadProfile() (map[string]string, error) {
	home, _ := os.UserHomeDir() // With no home there is no file, which is fine.
	path := cmp.Or(os.Getenv("AWS_CONFIG_FILE"), filepath.Join(home, ".aws", "config"))
	config, err := ini.LoadSources(ini.LoadOptions{Loose: true, AllowNestedValues: true}, path)
	if err != nil && !os.IsPermission(err) {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	if config == nil {
		return nil, nil
	}
	section := "default"
	if name := cmp.Or(os.Getenv("AWS_PROFILE"), section); name != section {
		section = "profile " + name
	}
	return config.Section(section).KeysHash(), nil
}
