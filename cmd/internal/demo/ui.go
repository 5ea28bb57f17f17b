package demo

import (
	"context"
	"strings"
	"time"

	"github.com/raftmr/raftmr/cmd/internal/dashboard"
	"github.com/raftmr/raftmr/cmd/internal/report"
)

// browserPatience is how long the job waits for somebody to open the dashboard.
const browserPatience = 15 * time.Second

// slowCount is the same word count, paced to last some ten seconds. The built-in
// one would be over before a page could show it.
var slowCount = []string{
	"--name", "word count", "--split-size", "2MiB", "--reducers", "4",
	"--mapper", `sleep 0.3; awk '{ for (i = 1; i <= NF; i++) n[$i]++ } END { for (w in n) print w "\t" n[w] }'`,
	"--reducer", `sleep 0.5; awk '{ n[$1] += $2 } END { for (w in n) print w "\t" n[w] }'`,
}

// onDashboard tells the story while a dashboard shows it, and serves that until ctx ends.
func (d *demo) onDashboard(ctx context.Context) error {
	server, err := dashboard.Listen(dashboard.AnyPort)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	flags := report.NewClusterFlags("--cluster", strings.Join(d.processes.Addresses(), ","), "--certs", d.processes.Certs)
	go func() { served <- server.Serve(ctx, d.client, flags) }()
	d.say("Open %s", server.URL())
	d.say("The job starts when you do, or in %s. It is slowed down, so that there is time to watch.", browserPatience)
	select {
	case <-server.Opened():
	case <-time.After(browserPatience):
	case err := <-served:
		return err
	}
	if err := d.countAndCheck(ctx, slowCount); err == nil {
		d.say("The job's page marks the change of leader on its timeline. Ctrl-C ends the demo.")
	} else if ctx.Err() == nil {
		return err
	}
	return <-served
}
