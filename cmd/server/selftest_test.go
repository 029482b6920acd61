package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"drover/provision/selftest"
)

func TestOptionalPartsAreChosenByNameAndRunInTheirOwnOrder(t *testing.T) {
	if extras, err := chooseExtras([]string{"repair", "pause"}); err != nil || len(extras) != 2 || extras[0].Name != "pause" {
		t.Errorf("got %v, %v", extras, err)
	}
	if extras, err := chooseExtras([]string{"all"}); err != nil || len(extras) != len(selftest.Extras) {
		t.Errorf("got %v, %v", extras, err)
	}
	if _, err := chooseExtras([]string{"repairs"}); err == nil {
		t.Error("an unknown part was taken")
	}
}

func TestARecordingOutlastsAFailureAndIsNeverOverwritten(t *testing.T) {
	dir, failure, runs := filepath.Join(t.TempDir(), "new"), errors.New("it did not hold"), 0
	record := func() error {
		return recorded(&terminal{out: io.Discard}, selftest.NewRecorder("p", "probe"), dir, func() error {
			runs++
			return failure
		})
	}
	if first, second := record(), record(); !errors.Is(first, failure) || !errors.Is(second, os.ErrExist) || runs != 1 {
		t.Errorf("got %v and then %v, after %d runs", first, second, runs)
	}
}
