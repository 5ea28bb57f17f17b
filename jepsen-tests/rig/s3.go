package rig

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"

	"github.com/raftmr/raftmr/internal/blob/s3mock"
)

// Bucket is the name of the one bucket on a rig's S3 server.
const Bucket = "jepsen"

// S3Fault answers a request in the server's place. It may pass the request on.
type S3Fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// S3 is the S3 server of a rig's workers and clients.
type S3 struct {
	*s3mock.Server
	front *httptest.Server

	mu     sync.Mutex
	faults map[*S3Fault]bool
}

func startS3() *S3 {
	s := &S3{Server: s3mock.New(Bucket), faults: map[*S3Fault]bool{}}
	s.front = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.handler().ServeHTTP(w, r) }))
	return s
}

// handler wraps the server in the faults that are in force.
func (s *S3) handler() http.Handler {
	s.mu.Lock()
	defer s.mu.Unlock()
	var handler http.Handler = s.Server
	for fault := range s.faults {
		inner := handler
		handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*fault)(w, r, inner) })
	}
	return handler
}

// Inject sends every request through fault until mend is called.
func (s *S3) Inject(fault S3Fault) (mend func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[&fault] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.faults, &fault)
	}
}

// env blanks the user's own AWS variables, so that nothing can reach a real account.
func (s *S3) env() (env []string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			env = append(env, name+"=")
		}
	}
	return append(env, s3mock.Env(s.front.URL)...)
}
