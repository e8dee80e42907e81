# Draws the README's chart from the table in performance.md. In this folder: gnuplot ratios.gp
set terminal svg size 900,400 font "sans,13" background "white" noenhanced
set output "ratios.svg"
set title "rouse's figure as a share of Tokio's; lower is better"
set style data histograms
set style fill solid noborder
set xtics rotate by 40 right nomirror
set yrange [0:*]
set grid ytics linecolor "#cccccc"
set key top left horizontal
set arrow from graph 0, first 1 to graph 1, first 1 nohead dashtype 2
rows = '< awk -F"|" ''NF == 8 && $5 ~ /[0-9]/ { gsub(/[^a-z0-9_. |]/, ""); print $2, $5 }'' performance.md'
plot rows using 2:xtic(1) linecolor "#0072b2" title "1 worker", rows using 3 linecolor "#e69f00" title "2 workers"
