package blob_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"

	"github.com/raftmr/raftmr/internal/blob"
)

// serveSSO plays IAM Identity Center. It trades the refresh token "refresh" for
// the access token "renewed", and any access token but "revoked" for a key that
// is named after it.
func serveSSO(w http.ResponseWriter, r *http.Request) {
	var renewal struct {
		RefreshToken string `json:"refreshToken"`
	}
	token := r.Header.Get("X-Amz-Sso_bearer_token")
	switch {
	case r.URL.Path == "/token" && json.NewDecoder(r.Body).Decode(&renewal) == nil && renewal.RefreshToken == "refresh":
		fmt.Fprint(w, `{"accessToken": "renewed", "expiresIn": 3600}`)
	case r.URL.Path == "/federation/credentials" && r.FormValue("role_name") == "reader" && token != "revoked":
		fmt.Fprintf(w, `{"roleCredentials": {"accessKeyId": %q, "secretAccessKey": "s", "sessionToken": "t", "expiration": %d}}`,
			token, time.Now().Add(time.Hour).UnixMilli())
	default:
		w.Header().Set("X-Amzn-Errortype", "UnauthorizedException")
		w.WriteHeader(http.StatusUnauthorized)
	}
}

// ssoProfile is a form of profile, with the name under which the AWS CLI caches its login.
type ssoProfile struct{ settings, cacheKey string }

const (
	ssoStartURL = "https://sso.invalid/start"
	ssoPortal   = "sso_region = eu-west-1\nsso_start_url = " + ssoStartURL
)

var (
	sessionProfile = ssoProfile{"sso_session = company\n[sso-session company]\n" + ssoPortal, "company"}
	legacyProfile  = ssoProfile{ssoPortal, ssoStartURL}
)

// newSSOAccount returns an account whose profile "work" uses SSO, and a function
// that does what `aws sso login` does.
func newSSOAccount(t *testing.T, profile ssoProfile) (a *account, logIn func(token string, validFor time.Duration, refreshToken string)) {
	a = newAccount(t)
	portal := httptest.NewServer(http.HandlerFunc(serveSSO))
	t.Cleanup(portal.Close)
	t.Setenv("AWS_ENDPOINT_URL_SSO", portal.URL)
	t.Setenv("AWS_ENDPOINT_URL_SSO_OIDC", portal.URL)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_PROFILE", "work")
	a.setFile("AWS_CONFIG_FILE", "[profile work]\nsso_account_id = 123456789012\nsso_role_name = reader\n"+profile.settings)
	cache, err := ssocreds.StandardCachedTokenFilepath(profile.cacheKey)
	check(t, err)
	check(t, os.MkdirAll(filepath.Dir(cache), 0o700))
	return a, func(token string, validFor time.Duration, refreshToken string) {
		check(t, os.WriteFile(cache, fmt.Appendf(nil, `{"accessToken": %q, "expiresAt": %q, "refreshToken": %q, "clientId": "c", "clientSecret": "s"}`,
			token, time.Now().Add(validFor).Format(time.RFC3339), refreshToken), 0o600))
	}
}

func TestSSOSignsRequestsOnlyWithAValidLogin(t *testing.T) {
	for name, profile := range map[string]ssoProfile{"session": sessionProfile, "legacy": legacyProfile} {
		t.Run(name, func(t *testing.T) {
			a, logIn := newSSOAccount(t, profile)
			wantRemedy := func(login string) {
				t.Helper()
				err := a.stat()
				if err == nil || !strings.Contains(err.Error(), "aws sso login --profile work") || blob.Transient(err) || a.signer.Load() != nil {
					t.Errorf("with %s login: %v, after a request by %v", login, err, a.signer.Load())
				}
			}
			wantRemedy("no")
			logIn("expired", -time.Hour, "stale")
			wantRemedy("an expired")
			logIn("revoked", time.Hour, "")
			wantRemedy("a revoked")
			logIn("valid", time.Hour, "")
			a.wantSigner("valid in us-east-1")
		})
	}
}

func TestAnExpiredSSOLoginIsRenewedWithItsRefreshToken(t *testing.T) {
	a, logIn := newSSOAccount(t, sessionProfile)
	logIn("expired", -time.Hour, "refresh")
	a.wantSigner("renewed in us-east-1")
}
