package sandbox_test

import (
	"net/http"
	"testing"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

const images = "global/images"

func TestDeprecatingAnImageRollsItsFamilyBack(t *testing.T) {
	w := newWorld(t)
	newest := func() string { return get[pb.Image](w, images+"/family/base").GetName() }
	makeDisk := func(name string) int {
		status, _ := w.send(http.MethodPost, zone+"/disks", `{"name": "`+name+`", "sourceImage": "global/images/base-2"}`)
		return status
	}
	w.must(http.MethodPost, images, `{"name": "base-1", "family": "base", "sourceImage": "global/images/app-v1"}`)
	w.must(http.MethodPost, images, `{"name": "base-2", "family": "base", "sourceImage": "global/images/app-v2"}`)
	equal(t, "newest", newest(), "base-2")

	w.must(http.MethodPost, images+"/base-2/deprecate", `{"state": "ACTIVE", "obsolete": "2020-01-01T00:00:00Z"}`)
	equal(t, "newest when an end is only announced", newest(), "base-2")
	w.must(http.MethodPost, images+"/base-2/deprecate", `{"state": "DEPRECATED"}`)
	equal(t, "newest after deprecation", newest(), "base-1")
	equal(t, "a disk of a deprecated image", makeDisk("a"), http.StatusOK)
	w.must(http.MethodPost, images+"/base-2/deprecate", `{"state": "OBSOLETE"}`)
	equal(t, "a disk of an obsolete image", makeDisk("b"), http.StatusBadRequest)
	w.must(http.MethodPost, images+"/base-2/deprecate", `{}`)
	equal(t, "newest once cleared", newest(), "base-2")

	status, _ := w.send(http.MethodPost, "/compute/v1/projects/debian-cloud/global/images", `{"name": "mine", "sourceImage": "global/images/app-v1"}`)
	equal(t, "inserting into a public project", status, http.StatusForbidden)
}

func TestADiskForgetsItsDeletedImage(t *testing.T) {
	w := newWorld(t)
	const body = `{"name": "base-1", "sourceImage": "global/images/app-v1"}`
	w.must(http.MethodPost, images, body)
	w.must(http.MethodPost, zone+"/disks", `{"name": "boot", "sourceImage": "global/images/base-1"}`)
	before := get[pb.Disk](w, zone+"/disks/boot")
	contains(t, "image", before.GetSourceImage(), "/base-1")

	w.must(http.MethodDelete, images+"/base-1", "")
	w.must(http.MethodPost, images, body)
	after := get[pb.Disk](w, zone+"/disks/boot")
	equal(t, "image, though a namesake exists", after.GetSourceImage(), "")
	equal(t, "the image's id", after.GetSourceImageId(), before.GetSourceImageId())
}
