package request

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
)

// Consent is what the person who submits a request has agreed to.
type Consent struct {
	// Token is that of the preview that they saw, or empty if they ask for whatever it takes. It is never stored.
	Token string `json:"-"`
	// DataLoss allows the steps that delete or unprotect data.
	DataLoss bool
	// Stop allows a change to stop or replace a running VM.
	Stop bool
	// Replace allows a second group or pool, of another name, to take the place of the first.
	Replace bool `json:",omitempty"`
	// Unproven lets a rollout go past its first VM although nothing reports health.
	Unproven bool
	// Children has a consent for each part of a request that has several.
	Children []Consent `json:",omitempty"`
}

// Part returns the consent to one of a proposal's Parts.
func (c Consent) Part(i int) Consent {
	if i < len(c.Children) {
		return c.Children[i]
	}
	return c
}

// Order is a request with the consent that it was submitted with.
type Order struct {
	Request Request
	Consent Consent
}

// Stored lists the requests that can start a job, and so may have to wait, under their names in the database.
var Stored = map[string]Request{
	"apply": Apply{}, "sequence": Sequence{}, "destroy": Destroy{}, "act": Act{}, "adopt": Adopt{}, "settle": Settle{}, "retry": Retry{},
	"remedy":   Remedy{},
	"discard":  Discard{},
	"campaign": Campaign{},
}

type storedOrder struct {
	Type    string          `json:"type"`
	Request json.RawMessage `json:"request"`
	Consent Consent         `json:"consent"`
}

// MarshalJSON implements json.Marshaler.
func (o Order) MarshalJSON() ([]byte, error) {
	body, err := json.Marshal(o.Request)
	for name, blank := range Stored {
		if err == nil && reflect.TypeOf(blank) == reflect.TypeOf(o.Request) {
			return json.Marshal(storedOrder{name, body, o.Consent})
		}
	}
	return nil, cmp.Or(err, fmt.Errorf("a %T cannot be stored", o.Request))
}

// UnmarshalJSON implements json.Unmarshaler.
func (o *Order) UnmarshalJSON(text []byte) error {
	var stored storedOrder
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	if Stored[stored.Type] == nil {
		return fmt.Errorf("there is no request of type %q", stored.Type)
	}
	value := reflect.New(reflect.TypeOf(Stored[stored.Type]))
	err := json.Unmarshal(stored.Request, value.Interface())
	o.Request, o.Consent = value.Elem().Interface().(Request), stored.Consent
	return err
}
