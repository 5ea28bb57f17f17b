package staging

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/id"
)

// claim is the object that a job holds while it publishes. Without it, two
// jobs could each complete some of their files, and both fail or mix them.
func (b *bucket) claim() string {
	parent, name := blob.Split(b.Output)
	return blob.Join(parent, ".raftmr-claim."+name)
}

func (b *bucket) errClaimed() error {
	return fmt.Errorf("%w: another job is publishing %s; if none is running, remove %s", ErrOutputExists, b.Output, b.claim())
}

func (b *bucket) owns(ctx context.Context, location string) (bool, error) {
	owner, err := b.s3.Owner(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && owner == b.owner, err
}

func (b *bucket) published(ctx context.Context) (bool, error) {
	return b.owns(ctx, blob.Join(b.Output, successName))
}

func (b *bucket) commit(ctx context.Context, winners []id.Attempt) error {
	if published, err := b.published(ctx); published || err != nil {
		return err
	}
	if err := b.checkVisible(ctx); err != nil {
		return err
	}
	uploads, err := b.uploadsOf(ctx, winners)
	if err != nil {
		return err
	}
	if err := b.publishEmpty(ctx, b.claim()); errors.Is(err, fs.ErrExist) {
		return b.errClaimed()
	} else if err != nil {
		return err
	}
	step("claimed")
	if err = b.checkVacant(ctx, uploads); err == nil {
		err = inParallel(len(uploads), func(i int) error {
			defer step("completed")
			return b.s3.Complete(ctx, uploads[i])
		})
	}
	if err == nil {
		err = b.publishEmpty(ctx, blob.Join(b.Output, successName))
	}
	if errors.Is(err, fs.ErrExist) {
		return errExists(b.Output)
	} else if err != nil {
		return err
	}
	step("published")
	return b.removeOwn(ctx, b.claim())
}

func (b *bucket) checkVisible(ctx context.Context) error {
	_, err := b.s3.Owner(ctx, b.path(manifestName))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return b.errNotVisible()
	}
	return err
}

// uploadsOf returns the winners' uploads, sorted by location.
func (b *bucket) uploadsOf(ctx context.Context, winners []id.Attempt) ([]*blob.Upload, error) {
	lists := make([][]*blob.Upload, len(winners))
	err := checkWinners(winners, func(i int) (_ bool, err error) {
		lists[i], err = getJSON[[]*blob.Upload](ctx, blob.Info{Location: b.path(attemptName(winners[i]))})
		if errors.Is(err, fs.ErrNotExist) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return nil, err
	}
	uploads := slices.Concat(lists...)
	slices.SortFunc(uploads, func(a, b *blob.Upload) int { return strings.Compare(a.Location, b.Location) })
	for i := 1; i < len(uploads); i++ {
		if uploads[i].Location == uploads[i-1].Location {
			return nil, errSameName(strings.TrimPrefix(uploads[i].Location, b.Output+"/"))
		}
	}
	return uploads, nil
}

// checkVacant fails with fs.ErrExist if the output holds anything of another's.
func (b *bucket) checkVacant(ctx context.Context, uploads []*blob.Upload) error {
	return b.s3.List(ctx, b.Output, "", func(name string, object blob.Info) error {
		_, expected := slices.BinarySearchFunc(uploads, object.Location,
			func(u *blob.Upload, location string) int { return strings.Compare(u.Location, location) })
		if !expected && name != successName {
			return fs.ErrExist
		}
		own, err := b.owns(ctx, object.Location)
		if err == nil && !own {
			return fs.ErrExist
		}
		return err
	})
}

// publishEmpty makes an empty object by way of an upload, because Settle can
// abort an upload and could not stop a plain write.
func (b *bucket) publishEmpty(ctx context.Context, location string) error {
	upload, err := b.begin(ctx, location)
	if err != nil {
		return err
	}
	if err := b.s3.SendPart(ctx, upload, nil); err != nil {
		return err
	}
	step("begun")
	return b.s3.Complete(ctx, upload)
}

func (b *bucket) removeOwn(ctx context.Context, location string) error {
	if own, err := b.owns(ctx, location); !own {
		return err
	}
	return b.s3.Remove(ctx, location)
}

func inParallel(n int, f func(i int) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(parallelRequests)
	for i := 0; i < n && failed.Err() == nil; i++ {
		group.Go(func() error { return f(i) })
	}
	return group.Wait()
}
