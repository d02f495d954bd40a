package message

import (
	"encoding/json"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

type inner struct {
	A int8
	B *string `json:"b,omitempty"`
	C []int
}

type embedded struct {
	E  string
	ID int
}

type shouting string

func (s *shouting) UnmarshalText(text []byte) error {
	*s = shouting(strings.ToUpper(string(text)))
	return nil
}

type everything struct {
	embedded
	ID     string `json:"id"`
	N      int64
	U      uint16
	F      float64
	F32    float32
	S      string `json:"s"`
	Q      int    `json:"q,string"`
	T      time.Time
	L      []inner
	M      map[string]any
	ByInt  map[int]string
	B      []byte
	R      json.RawMessage
	P      *inner
	OK     bool
	Pair   [2]int
	Num    json.Number
	X      any
	Loud   shouting
	Addr   netip.Addr
	Hidden string `json:"-"`
	Self   *everything
}

const everythingJSON = `{"id":"a\u00e9\n\ud83d\ude00","E":"x","N":-9223372036854775808,"U":65535,"F":1.5e10,"F32":3.25,
"s":"中文<>","q":"12","T":"2020-01-02T03:04:05.6Z","L":[{"A":127,"b":"x","C":[1,2]},{"A":-1,"b":null},{}],
"M":{"k":[1,2.5,{"z":null}],"t":true},"ByInt":{"1":"a"},"B":"aGk=","R":{"a": [1]},"P":{"A":1},"OK":true,"Pair":[1,2],
"Num":12.5,"unknown":{"a":[1,"x\"",true,-0.5e+3]},"X":[1],"loud":"hi","Hidden":"no","Self":{"n":1,"L":[]},"P":{"C":[3]}}`

func TestDecodingAgreesWithEncodingJSON(t *testing.T) {
	edits := []string{`"`, `\`, `{`, `}`, `[`, `]`, `,`, `:`, `0`, `9`, `-`, `.`, `e`, `E`, ` `, "\n", "\x00", "\xff",
		`null`, `\u`, `\ud800`, "K", "ſ", `1e400`, `""`, `true`, "I", "d", ""}
	random := rand.New(rand.NewPCG(1, 2))
	valid := 0
	for range 20_000 {
		text := []byte(everythingJSON)
		for range 1 + random.IntN(2) {
			at := random.IntN(len(text))
			text = slices.Concat(text[:at], []byte(edits[random.IntN(len(edits))]), text[min(len(text), at+random.IntN(3)):])
		}
		var want, got everything
		wantErr, gotErr := json.Unmarshal(text, &want), decodeJSON(text, &got)
		if (wantErr == nil) != (gotErr == nil) || wantErr == nil && !reflect.DeepEqual(want, got) {
			t.Fatalf("%q\nencoding/json: %+v, %v\nours: %+v, %v", text, want, wantErr, got, gotErr)
		}
		if wantErr == nil {
			valid++
		}
	}
	if valid < 1000 {
		t.Errorf("only %d inputs were valid, too few to compare values", valid)
	}
}

func TestDeepJSONIsRefused(t *testing.T) {
	deep := strings.Repeat("[", 1<<20)
	for _, text := range []string{deep, `{"unknown":` + deep, `{"X":` + deep, strings.Repeat(`{"Self":`, 1<<18)} {
		if decodeJSON([]byte(text), new(everything)) == nil || decodeJSON([]byte(text), new(any)) == nil {
			t.Errorf("accepted %.20s...", text)
		}
	}
}

func TestErrorsDoNotQuoteTheBody(t *testing.T) {
	for _, text := range []string{`{"N":"4111secret"}`, `{"U":41114111}`, `{"T":"4111secret"}`, `4111secret`, `{"q":"4111secret"}`,
		`{"Num":"4111secret"}`, `{"ByInt":{"4111secret":"a"}}`, `{"B":"4111secret!"}`, `{"F":4111e999}`, `{"Addr":"4111secret"}`} {
		if err := decodeJSON([]byte(text), new(everything)); err == nil || strings.Contains(err.Error(), "4111") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
