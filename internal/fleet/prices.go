package fleet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/parallel"
	"drover/internal/plan"
	"drover/internal/plan/prices"
)

// Prices, and the sizes of the images that disks take theirs from, are read in the background. Nobody waits for them.

const (
	// pricesPace is how old Google lets the catalogue's own prices get.
	pricesPace    = 12 * time.Hour
	pricesTimeout = 10 * time.Minute
	// A read of the catalogue that fails is tried again after a pause that grows from the first to the last.
	firstPricesPause, lastPricesPause = time.Minute, time.Hour
	// At most imagesAtOnce images are looked up every imageSizesPace.
	imagesAtOnce   = 5
	imageSizesPace = 20 * time.Second
)

// PriceStatus says where prices come from.
type PriceStatus struct {
	// List is the catalogue as it was last read. Until then it is nil, and only the built-in prices are known.
	List *prices.List
	// Err is why the last read failed.
	Err error
}

// Prices returns at once.
func (f *Fleet) Prices() PriceStatus {
	f.mu.Lock()
	defer f.mu.Unlock()
	return PriceStatus{List: f.pricing.Prices, Err: f.pricesErr}
}

// WatchPrices keeps prices current until ctx ends.
func (f *Fleet) WatchPrices(ctx context.Context) {
	var images sync.WaitGroup
	defer images.Wait()
	images.Go(func() { f.watchImageSizes(gcp.InBackground(ctx)) })
	for pause := firstPricesPause; ; {
		wait := pricesPace
		if parallel.Survive(f.log, func() error { return f.ReadPrices(ctx) }) == nil {
			pause = firstPricesPause
		} else {
			wait, pause = pause, min(2*pause, lastPricesPause)
		}
		if !sleep(ctx, wait) {
			return
		}
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// ReadPrices reads the catalogue once. If that fails, the prices stay as they are.
func (f *Fleet) ReadPrices(ctx context.Context) error {
	reading, cancel := context.WithTimeout(ctx, pricesTimeout)
	defer cancel()
	list, err := f.cloud.Prices(reading)

	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil && f.pricesErr == nil && ctx.Err() == nil {
		f.log.Warn("cannot read Cloud Billing's catalogue; going by older prices", "error", err)
	}
	f.pricesErr = err
	if err == nil {
		f.reprice(&plan.Facts{Prices: list, Images: f.pricing.Images})
	}
	return err
}

// reprice has every group's reading go by new facts. The caller holds the lock.
func (f *Fleet) reprice(facts *plan.Facts) {
	f.pricing = facts
	for _, p := range f.projects {
		for _, e := range p.groups {
			if e.latest == nil {
				continue
			}
			g := *e.latest
			g.pricing = facts
			g.judge()
			f.revise(e, &g)
		}
	}
	f.viewers.notify()
}

// watchImageSizes looks images up a few at a time, until it knows their sizes.
func (f *Fleet) watchImageSizes(ctx context.Context) {
	refusedAt := map[plan.Link]time.Time{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.listed:
		}
		maps.DeleteFunc(refusedAt, func(_ plan.Link, at time.Time) bool { return time.Since(at) > refusalLife })
		links := f.unsizedImages(refusedAt)
		if len(links) == 0 {
			continue
		}
		_ = f.survive(func() { f.readImageSizes(ctx, links, refusedAt) }) // they are asked for again
		if !sleep(ctx, imageSizesPace) {
			return
		}
	}
}

// unsizedImages returns a few of the images whose size a group's cost depends on, less those that were refused.
func (f *Fleet) unsizedImages(refusedAt map[plan.Link]time.Time) (links []plan.Link) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.projects {
		seen := map[billedPart]bool{}
		for _, e := range p.groups {
			if e.latest == nil || seen[e.latest.Shape.billed] || p.budget.held() {
				continue
			}
			seen[e.latest.Shape.billed] = true
			for _, link := range e.latest.sizingImages() {
				if _, sized := f.pricing.Images[link]; !sized && refusedAt[link].IsZero() && len(links) < imagesAtOnce && !slices.Contains(links, link) {
					links = append(links, link)
				}
			}
		}
	}
	return links
}

// readImageSizes notes in refusedAt the images whose error will not pass by itself.
func (f *Fleet) readImageSizes(ctx context.Context, links []plan.Link, refusedAt map[plan.Link]time.Time) {
	found := map[plan.Link]plan.Answer[*computepb.Image]{}
	for _, link := range links {
		image, err := f.cloud.Image(ctx, link)
		if err == nil {
			found[link] = plan.Found(&computepb.Image{DiskSizeGb: image.DiskSizeGb})
		} else if !gcp.ClassOf(err).Passing() {
			refusedAt[link] = time.Now()
		}
	}
	if len(found) == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.Copy(found, f.pricing.Images)
	f.reprice(&plan.Facts{Prices: f.pricing.Prices, Images: found})
}
