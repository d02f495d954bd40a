package main

import (
	"bytes"
	"fmt"
	"html"
)

// The colours keep their contrast on white and on near black, so the chart
// needs no background.
const (
	inkColour  = "#7a828c"
	ourColour  = "#e8680c"
	peerColour = "#7a8fa8"
)

const (
	chartWidth = 880
	barsLeft   = 130
	panelWidth = 375
	barWidth   = 295
	lineHeight = 19
)

var headlines = []struct{ workload, title string }{
	{"drain-classic-1", "Drain a classic queue, 1 worker"},
	{"drain-quorum-16", "Drain a quorum queue, 16 workers"},
	{"drain-defaults", "Drain, on each library's defaults"},
	{"send-64", "Confirmed sends, 64 goroutines"},
	{"packed", "Send and consume values, Packed(100)"},
}

// chart draws the headline workloads that ran. A library with several setups
// shows its best, and each group of bars has its own scale.
func chart(all results) []byte {
	var body bytes.Buffer
	text := func(x, y int, colour, attributes, s string) {
		fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" fill=\"%s\"%s>%s</text>\n", x, y, colour, attributes, html.EscapeString(s))
	}
	const bold = ` font-weight="bold"`
	panels := []column{{"Messages per second", rate}, {"Messages per client CPU second", perCPUSecond}}
	for i, p := range panels {
		text(barsLeft+i*panelWidth, 20, inkColour, bold+` font-size="15"`, p.title)
	}
	y := 20
	for _, h := range headlines {
		rows := all[h.workload]
		if rows == nil {
			continue
		}
		y += 30
		text(8, y, inkColour, bold, h.title)
		for _, name := range []string{us, plain, mill, cloud, ceilingName} {
			if _, ran := best(rows, prefixed(name), rate, false); !ran {
				continue
			}
			y += lineHeight
			ink, paint := inkColour, fmt.Sprintf("fill=%q", peerColour)
			switch name {
			case us:
				ink, paint = ourColour, fmt.Sprintf("fill=%q", ourColour)
			case ceilingName:
				paint = fmt.Sprintf(`fill="none" stroke=%q`, peerColour)
			}
			text(barsLeft-8, y, ink, ` text-anchor="end"`, name)
			for i, p := range panels {
				r, _ := best(rows, prefixed(name), p.metric, false)
				top, _ := best(rows, prefixed(""), p.metric, false)
				x, width := barsLeft+i*panelWidth, 0
				if share := r.median(p.metric) / top.median(p.metric); usable(share) {
					width = max(1, int(share*barWidth))
				}
				fmt.Fprintf(&body, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"13\" rx=\"2\" %s/>\n", x, y-11, width, paint)
				text(x+width+6, y, ink, "", number(r.median(p.metric)))
			}
		}
	}
	text(8, y+30, inkColour, "", "Longer is better. Each group has its own scale.")
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13">
<title>Throughput and client CPU of springhare and its peers</title>
%s</svg>
`, chartWidth, y+42, body.Bytes())
}
