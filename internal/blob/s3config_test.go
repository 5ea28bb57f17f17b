package blob_test

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/blob/s3mock"
	"github.com/raftmr/raftmr/internal/blob/s3test"
)

var signature = regexp.MustCompile(`Credential=(\w+)/\d+/([\w-]+)/`)

// account is an S3 server with one object, and an STS. The test starts with no
// credentials and no region.
type account struct {
	t      *testing.T
	bucket *s3test.Bucket
	// signer is the key and the region of the last request to S3, or "nobody".
	signer atomic.Value
	// refuse, if set, may answer a request in the server's place.
	refuse func(http.ResponseWriter, *http.Request) bool
}

func newAccount(t *testing.T) *account {
	a := &account{t: t, bucket: s3test.NewMock(t)}
	a.bucket.Put("a", []byte("a"))
	a.bucket.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPost && r.URL.Path == "/" {
			serveSTS(w, r)
			return
		}
		a.signer.Store("nobody")
		if match := signature.FindStringSubmatch(r.Header.Get("Authorization")); match != nil {
			a.signer.Store(match[1] + " in " + match[2])
		}
		if a.refuse == nil || !a.refuse(w, r) {
			server.ServeHTTP(w, r)
		}
	})
	t.Setenv("AWS_ENDPOINT_URL_STS", os.Getenv("AWS_ENDPOINT_URL"))
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	s3test.Unsetenv(t, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION")
	return a
}

// serveSTS grants any role but "forbidden", with a key that is named after it.
func serveSTS(w http.ResponseWriter, r *http.Request) {
	role := filepath.Base(r.FormValue("RoleArn"))
	if role == "forbidden" {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>")
		return
	}
	fmt.Fprintf(w, `<%sResponse><%[1]sResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
		<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
		r.FormValue("Action"), role)
}

// setFile points a variable at a new file, and returns its path.
func (a *account) setFile(variable, content string) string {
	path := filepath.Join(a.t.TempDir(), "file")
	check(a.t, os.WriteFile(path, []byte(content), 0o600))
	a.t.Setenv(variable, path)
	return path
}

func (a *account) stat() error {
	_, err := blob.Stat(a.t.Context(), a.bucket.URL+"/a")
	return err
}

func (a *account) wantSigner(want string) {
	a.t.Helper()
	if err := a.stat(); err != nil || a.signer.Load() != want {
		a.t.Errorf("signed by %v, %v; want %s", a.signer.Load(), err, want)
	}
}

func keys(profile, key string) string {
	return fmt.Sprintf("[%s]\naws_access_key_id = %s\naws_secret_access_key = s\n", profile, key)
}

const roleARN = "arn:aws:iam::123456789012:role/"

func TestCredentialsAndRegionComeFromWhereTheAWSCLITakesThem(t *testing.T) {
	a := newAccount(t)
	a.wantSigner("nobody")
	a.setFile("AWS_SHARED_CREDENTIALS_FILE", keys("default", "usual")+keys("work", "work"))
	a.setFile("AWS_CONFIG_FILE", "[profile work]\nregion = cn-north-1\n"+
		"[profile role]\nsource_profile = work\nrole_arn = "+roleARN+"assumed\n"+
		"[profile process]\n"+`credential_process = printf '{"Version": 1, "AccessKeyId": "%s", "SecretAccessKey": "s"}' printed`)
	a.wantSigner("usual in us-east-1")
	for profile, want := range map[string]string{"work": "work in cn-north-1", "role": "assumed in us-east-1", "process": "printed in us-east-1"} {
		t.Setenv("AWS_PROFILE", profile)
		a.wantSigner(want)
	}
	t.Setenv("AWS_REGION", "us-gov-west-1")
	a.setFile("AWS_WEB_IDENTITY_TOKEN_FILE", "token")
	t.Setenv("AWS_ROLE_ARN", roleARN+"pod")
	a.wantSigner("pod in us-gov-west-1")
	t.Setenv("AWS_ACCESS_KEY_ID", "variable")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
	a.wantSigner("variable in us-gov-west-1")
}

func TestABrokenSourceOfCredentialsIsNamedAndNeverMeansAnonymous(t *testing.T) {
	for _, c := range []struct{ config, variable, value, want string }{
		{config: "credential_process = false", want: "credential_process of profile default"},
		{config: `credential_process = "echo" "odd"`, want: "credential_process of profile default"},
		{config: `credential_process = echo SecretAccessKey=TOPSECRET`, want: "not the JSON"},
		{config: "source_profile = tyop\nrole_arn = " + roleARN + "r", want: "tyop"},
		{config: "source_profile = base\nrole_arn = " + roleARN + "forbidden\n" + keys("profile base", "k"), want: "role_arn of profile default"},
		{variable: "AWS_PROFILE", value: "tyop", want: "AWS_PROFILE=tyop"},
		{variable: "AWS_ACCESS_KEY_ID", value: "alone", want: "AWS_SECRET_ACCESS_KEY"},
		{variable: "AWS_CA_BUNDLE", value: "/no/such/bundle", want: "/no/such/bundle"},
		{variable: "AWS_REQUEST_PAYER", value: "yes", want: "AWS_REQUEST_PAYER"},
	} {
		t.Run(c.want, func(t *testing.T) {
			a := newAccount(t)
			a.setFile("AWS_CONFIG_FILE", "[default]\n"+c.config)
			if c.variable != "" {
				t.Setenv(c.variable, c.value)
			}
			err := a.stat()
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "TOPSECRET") || a.signer.Load() != nil {
				t.Errorf("%v, after a request by %v", err, a.signer.Load())
			}
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || blob.Transient(err) {
				t.Errorf("%v passes for an answer from S3", err)
			}
			if err := a.stat(); err == nil || blob.Transient(err) {
				t.Errorf("the second request takes a source that never worked for one that may recover: %v", err)
			}
		})
	}
}

func TestAFailedRenewalIsAnErrorThatMayPass(t *testing.T) {
	a := newAccount(t)
	output := filepath.Join(t.TempDir(), "output")
	grant := func(key string) {
		check(t, os.WriteFile(output, fmt.Appendf(nil,
			`{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": "s", "Expiration": "2020-01-01T00:00:00Z"}`, key), 0o600))
	}
	a.setFile("AWS_CONFIG_FILE", "[default]\ncredential_process = cat "+output+" 2>/dev/null")
	grant("first")
	a.wantSigner("first in us-east-1")
	check(t, os.Remove(output))
	for range 2 {
		if err := a.stat(); !blob.Transient(err) || !strings.Contains(err.Error(), "credential_process") {
			t.Errorf("got %v", err)
		}
	}
	grant("second")
	a.wantSigner("second in us-east-1")
}

func TestKeysThatWereRotatedInTheirFileAreReadAgain(t *testing.T) {
	// S3 answers 403 to a key that was revoked, and 400 to one that has expired.
	for _, status := range []int{http.StatusForbidden, http.StatusBadRequest} {
		a := newAccount(t)
		path := a.setFile("AWS_SHARED_CREDENTIALS_FILE", keys("default", "old"))
		a.wantSigner("old in us-east-1")
		a.refuse = func(w http.ResponseWriter, r *http.Request) bool {
			old := strings.Contains(r.Header.Get("Authorization"), "=old/")
			if old {
				w.WriteHeader(status)
			}
			return old
		}
		check(t, os.Remove(path))
		if err := a.stat(); !blob.Transient(err) {
			t.Errorf("status %d: %v", status, err)
		}
		if err := a.stat(); err == nil {
			t.Errorf("with the keys gone, a request by %v succeeded", a.signer.Load())
		}
		check(t, os.WriteFile(path, []byte(keys("default", "new")), 0o600))
		a.wantSigner("new in us-east-1")
	}
}

func TestAProfileNamesTheEndpoint(t *testing.T) {
	a := newAccount(t)
	endpoint := os.Getenv("AWS_ENDPOINT_URL")
	s3test.Unsetenv(t, "AWS_ENDPOINT_URL")
	for _, config := range []string{"endpoint_url = %s", "services = mine\n[services mine]\ns3 =\n  endpoint_url = %s"} {
		a.setFile("AWS_CONFIG_FILE", "[default]\n"+fmt.Sprintf(config, endpoint))
		// Checked before any request, which would otherwise go to AWS.
		if got, err := s3.Endpoint(t.Context()); got != endpoint {
			t.Fatalf("endpoint %q, %v; want %s", got, err, endpoint)
		}
		check(t, a.stat())
	}
}

func TestAConfiguredEndpointOverrulesFIPSAndDualStack(t *testing.T) {
	a := newAccount(t)
	t.Setenv("AWS_USE_FIPS_ENDPOINT", "true")
	t.Setenv("AWS_USE_DUALSTACK_ENDPOINT", "true")
	check(t, a.stat())
}

func TestAQuotedCredentialProcessGetsARemedyThatWorks(t *testing.T) {
	a := newAccount(t)
	script := filepath.Join(t.TempDir(), "my keys")
	check(t, os.WriteFile(script, []byte(`#!/bin/sh
echo '{"Version": 1, "AccessKeyId": "quoted", "SecretAccessKey": "s"}'`), 0o700))
	command := fmt.Sprintf("%q %q", script, "my account")
	a.setFile("AWS_CONFIG_FILE", "[default]\ncredential_process = "+command)
	if err := a.stat(); err == nil || !strings.Contains(err.Error(), "put `env` before it") {
		t.Errorf("got %v", err)
	}
	a.setFile("AWS_CONFIG_FILE", "[default]\ncredential_process = env "+command)
	a.wantSigner("quoted in us-east-1")
}

func TestAWSCABundleIsTrusted(t *testing.T) {
	a := newAccount(t)
	server := httptest.NewTLSServer(a.bucket.Mock)
	defer server.Close()
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	if err := a.stat(); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("without the bundle: %v", err)
	}
	a.setFile("AWS_CA_BUNDLE", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	check(t, s3.Complete(t.Context(), send(t, a.bucket.URL+"/b", "me", []byte("b"))))
}

func TestABucketInAnotherRegionIsFound(t *testing.T) {
	for _, status := range []int{http.StatusMovedPermanently, http.StatusBadRequest} {
		a := newAccount(t)
		a.setFile("AWS_SHARED_CREDENTIALS_FILE", keys("default", "key"))
		a.refuse = func(w http.ResponseWriter, r *http.Request) bool {
			if strings.Contains(r.Header.Get("Authorization"), "/eu-south-2/") {
				return false
			}
			if aboutBucket := strings.Count(strings.TrimSuffix(r.URL.Path, "/"), "/") == 1; aboutBucket || status == http.StatusMovedPermanently {
				w.Header().Set("X-Amz-Bucket-Region", "eu-south-2")
			}
			w.WriteHeader(status)
			return true
		}
		a.wantSigner("key in eu-south-2")
	}
}

func TestRequesterPaysOnlyWithConsent(t *testing.T) {
	a := newAccount(t)
	a.setFile("AWS_SHARED_CREDENTIALS_FILE", keys("default", "key"))
	a.refuse = func(w http.ResponseWriter, r *http.Request) bool {
		unpaid := r.Header.Get("X-Amz-Request-Payer") != "requester" || !strings.Contains(r.Header.Get("Authorization"), "x-amz-request-payer")
		if unpaid {
			s3mock.ErrAccessDenied.ServeHTTP(w, r)
		}
		return unpaid
	}
	if err := a.stat(); err == nil || !strings.Contains(err.Error(), "AWS_REQUEST_PAYER=requester") {
		t.Errorf("without consent: %v", err)
	}
	t.Setenv("AWS_REQUEST_PAYER", "requester")
	check(t, s3.Complete(t.Context(), send(t, a.bucket.URL+"/b", "me", []byte("b"))))
	stat(t, a.bucket.URL)
	if got, err := read(t.Context(), stat(t, a.bucket.URL+"/b"), 0, 0); got != "b" {
		t.Errorf("read %q, %v", got, err)
	}
}

// Google's front end rewrites Accept-Encoding before the signature is checked.
func TestAcceptEncodingIsNotSigned(t *testing.T) {
	a := newAccount(t)
	a.setFile("AWS_SHARED_CREDENTIALS_FILE", keys("default", "key"))
	a.refuse = func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.Header.Get("Authorization"), "accept-encoding") {
			t.Errorf("%s %s signs Accept-Encoding", r.Method, r.URL)
		}
		return false
	}
	stat(t, a.bucket.URL)
	_, err := read(t.Context(), stat(t, a.bucket.URL+"/a"), 0, 0)
	check(t, err)
}

func TestOnlyFaultsThatMayPassAreTransient(t *testing.T) {
	a := newAccount(t)
	for status, want := range map[int]bool{403: true, 429: true, 500: true, 503: true, 400: false, 404: false, 501: false} {
		a.refuse = func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(status); return true }
		if err := a.stat(); err == nil || blob.Transient(fmt.Errorf("wrapped: %w", err)) != want {
			t.Errorf("status %d: %v", status, err)
		}
	}
	closed := httptest.NewServer(nil)
	closed.Close()
	t.Setenv("AWS_ENDPOINT_URL", closed.URL)
	if err := a.stat(); !blob.Transient(err) || !strings.Contains(err.Error(), closed.URL) {
		t.Errorf("a refused connection: %v", err)
	}
	if _, err := blob.Stat(t.Context(), t.TempDir()+"/missing"); blob.Transient(err) {
		t.Errorf("%v is transient", err)
	}
}
