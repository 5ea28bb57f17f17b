package staging

import (
	"context"
	"errors"

	"github.com/raftmr/raftmr/internal/blob"
)

func (b *bucket) settle(ctx context.Context) (published bool, err error) {
	if err := b.checkVisible(ctx); err != nil {
		if published, _ := b.published(ctx); published {
			return true, nil
		}
		return false, err
	}
	if err := b.open(ctx); err != nil {
		return false, err
	}
	if err := b.putJSON(ctx, settledName, true); err != nil {
		return false, err
	}
	if visible := b.checkVisible(ctx); errors.Is(visible, ErrNotVisible) { // Cleanup overtook this attempt.
		return false, errors.Join(visible, b.s3.Remove(ctx, b.path(settledName)))
	}
	if err := b.abortAll(ctx, allUploads); err != nil {
		return false, err
	}
	return b.published(ctx)
}

func (b *bucket) cleanup(ctx context.Context, published bool) error {
	if staged, err := exists(ctx, b.Staging+"/"); !staged {
		return err
	}
	if err := b.s3.Remove(ctx, b.path(manifestName)); err != nil {
		return err
	}
	step("fenced")
	if err := b.abortAll(ctx, allUploads); err != nil {
		return err
	}
	if !published {
		if err := b.removeParts(ctx); err != nil {
			return err
		}
	}
	step("aborted")
	if err := b.removeOwn(ctx, b.claim()); err != nil {
		return err
	}
	// The lease goes last, as Sweep finds unfinished work by it.
	err := b.forEach(ctx, "", func(name string, object blob.Info) error {
		if name == leaseName {
			return nil
		}
		return b.s3.Remove(ctx, object.Location)
	})
	if err != nil {
		return err
	}
	return b.s3.Remove(ctx, b.path(leaseName))
}

// removeParts removes what an unfinished commit made visible. It looks for
// itself whether the commit finished, so a wrong word can't destroy an output.
func (b *bucket) removeParts(ctx context.Context) error {
	if published, err := b.published(ctx); published || err != nil {
		return err
	}
	// Only the holder of the claim completes parts.
	if claimed, err := b.owns(ctx, b.claim()); !claimed {
		return err
	}
	return b.forEachIn(ctx, b.Output, "", func(_ string, object blob.Info) error { return b.removeOwn(ctx, object.Location) })
}
