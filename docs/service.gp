# Draws latency against load, with a row of plots for each number of workers. `tools/dev service` runs this in this
# folder, after it has written the data: workers, server, load, and the three percentiles in microseconds.
data = "../build/service.dat"
counts = system("cut -d' ' -f1 ".data." | uniq")
set terminal svg size 960,320*words(counts) font "sans,11" background "white" noenhanced
set output "service.svg"
set multiplot layout words(counts),3
set xlabel "load, % of rouse's capacity"
set ylabel "latency, ms"
set xrange [20:100]
set xtics 30,30,90 nomirror
set logscale y
set grid ytics linecolor "#cccccc"
set key below horizontal samplen 1
array percentiles[3] = ["Median", "99th percentile", "99.9th percentile"]
array servers[3] = ["rouse", "Tokio", "Go"]
array colours[3] = ["#0072b2", "#e69f00", "#009e73"]
do for [workers in counts] {
  do for [p = 1:3] {
    set title percentiles[p].", ".workers.(workers eq "1" ? " worker" : " workers")
    plot for [s = 1:3] "< grep '^".workers." ".servers[s]." ' ".data using 3:(column(3 + p) / 1000) \
      with linespoints linewidth 2 pointtype 3 + 2 * s pointsize 0.7 linecolor rgb colours[s] title servers[s]
  }
}
unset multiplot
