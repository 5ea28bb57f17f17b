package client_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/certs"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/internal/wire/wireconnect"
)

// firstRelease announces itself as a leader of format 1 did.
type firstRelease struct{}

func (firstRelease) WatchCluster(ctx context.Context, _ *wire.WatchClusterRequest, stream *connect.ServerStream[wire.ClusterView]) error {
	err := stream.Send(&wire.ClusterView{Cluster: "c", Node: "n1", Leader: "n1", Term: 1})
	<-ctx.Done()
	return err
}

func TestNoJobIsSubmittedToAnOlderRelease(t *testing.T) {
	identities, err := certs.Ephemeral()
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle(wireconnect.NewDiscoveryHandler(firstRelease{}))
	server := httptest.NewUnstartedServer(mux)
	server.EnableHTTP2, server.TLS = true, identities[certs.Coordinator].ServerConfig("h2")
	server.StartTLS()
	defer server.Close()
	c, err := client.New(client.Config{Addresses: []string{server.Listener.Addr().String()}, Identity: identities[certs.Client]})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	_, err = c.Submit(t.Context(), &wire.JobSpec{After: []string{"a", "b"}})
	if refusal, ok := errors.AsType[*client.Refusal](err); !ok || !strings.Contains(refusal.Message, "upgrade them first") {
		t.Errorf("submitting gave %v", err)
	}
}
