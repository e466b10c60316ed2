package main

import (
	"regexp"
	"slices"
	"testing"
)

func TestFlagsChooseWhatIsMeasured(t *testing.T) {
	tests := []struct {
		name, run, gateways string
		want                []string
	}{
		{"a shared row", "sse", "nginx,toolwicket,nginx", []string{"small-sse/nginx", "small-sse/toolwicket"}},
		{"a row brings its plain call", "rule", "toolwicket,forwarder", []string{"small-json/toolwicket", "rule/toolwicket"}},
		{"baselines skip Toolwicket's rows", "rule|scale|1mb", "sdk", []string{"answer-1mb/sdk"}},
		{"scale", "scale", "toolwicket,forwarder", []string{"scale-indexed", "scale-full"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			gateways, err := parseGateways(tt.gateways)
			if err != nil {
				t.Fatal(err)
			}
			b := bench{filter: regexp.MustCompile(tt.run), gateways: gateways}
			var got []string
			for _, r := range b.chosenRows() {
				for _, g := range b.gatewaysFor(r) {
					got = append(got, r.name+"/"+g.name)
				}
			}
			for _, r := range b.chosenScaleRows() {
				got = append(got, r.name)
			}
			if !slices.Equal(got, tt.want) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestAnUnknownGatewayIsRefused(t *testing.T) {
	if _, err := parseGateways("toolwicket,envoy"); err == nil {
		t.Error("accepted")
	}
}

func TestChildrenInheritNoSettings(t *testing.T) {
	got := withoutSettings([]string{"GOGC=off", "PATH=/bin", "TOOLWICKET_URL=https://gateway.example", "GOMEMLIMIT=1GiB"})
	if want := []string{"PATH=/bin"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
