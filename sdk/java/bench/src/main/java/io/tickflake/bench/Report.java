package io.tickflake.bench;

import io.tickflake.lab.DatabaseServer;
import io.tickflake.lab.Service;
import io.tickflake.lab.Service.Replica;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.profile.GCProfiler;
import org.openjdk.jmh.results.Result;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.ChainedOptionsBuilder;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;
import org.openjdk.jmh.util.MultisetStatistics;
import org.openjdk.jmh.util.Statistics;

/** Runs the benchmarks, and prints Markdown. Arguments pick groups: flat, burst, paced and sustained. */
public final class Report {
    private static final List<String> GROUPS = List.of("flat", "burst", "paced", "sustained");
    private static final List<String> COLUMNS =
            List.of("tickflake", "CosId", "TSID", "MyBatis-Plus", "Hutool", "Client", "nothing");
    private static final List<String> PEERS = COLUMNS.subList(1, 5);
    /** Only shows that everything runs. */
    private static final boolean QUICK = System.getenv("BENCH_QUICK") != null;
    /** The sources take turns, since the host moves the cores that two threads run on. */
    private static final int ROUNDS = QUICK ? 1 : 5;
    /** A call that takes this many nanoseconds was interrupted, and would outweigh hundreds of others. */
    private static final double INTERRUPTED = 5000;

    private Report() {}

    public static void main(String[] arguments) throws SQLException, RunnerException {
        List<String> groups = arguments.length == 0 ? GROUPS : List.of(arguments);
        if (!GROUPS.containsAll(groups)) {
            throw new IllegalArgumentException("the groups are " + GROUPS);
        }
        try (DatabaseServer postgres = new DatabaseServer(DatabaseServer.Kind.POSTGRESQL);
                Service service = new Service(postgres.storeUrl("postgres"))) {
            service.run("init");
            List<Replica> replicas = List.of(service.serve("--nodes", "0"), service.serve("--nodes", "1"));
            System.setProperty(Sources.DATABASE, postgres.jdbcUrl(postgres.newDatabase()));
            System.setProperty(
                    Sources.SERVERS,
                    replicas.get(0).url() + "," + replicas.get(1).url());

            System.out.println("| Nanoseconds a call | Threads | " + String.join(" | ", COLUMNS)
                    + " | Fastest peer / tickflake | Client / tickflake |");
            System.out.println("|---".repeat(COLUMNS.size() + 4) + "|");
            if (groups.contains("flat")) {
                printRows("Flat out, 20-bit sequence, mean", "flatOut", COLUMNS.subList(0, 3));
            }
            if (groups.contains("burst")) {
                printRows("Bursts of 2,000 a thread, median", "burst", COLUMNS.subList(0, 5));
            }
            if (groups.contains("paced")) {
                printRows("10,000 a second, mean with the timer", "paced", COLUMNS);
            }
            if (groups.contains("sustained")) {
                System.out.printf("%n| Sustained | Result |%n|---|---|%n");
                System.out.println("| The default layout, flat out | " + Sustained.ceiling() + " |");
                System.out.println(
                        "| `Client`, through a replica's `kill -9` | " + Sustained.failover(replicas) + " |");
            }
        }
    }

    private static void printRows(String title, String method, List<String> sources) throws RunnerException {
        for (int threads = 1; threads <= 2; threads++) {
            ChainedOptionsBuilder options = new OptionsBuilder()
                    .include("NextId\\." + method)
                    .param("source", sources.toArray(String[]::new))
                    .threads(threads)
                    .forks(1)
                    .jvmArgs(property(Sources.DATABASE), property(Sources.SERVERS))
                    .warmupIterations(QUICK ? 0 : 3)
                    .warmupTime(TimeValue.milliseconds(400))
                    .measurementIterations(QUICK ? 1 : 2)
                    .measurementTime(TimeValue.milliseconds(QUICK ? 50 : 500))
                    .timeUnit(TimeUnit.NANOSECONDS)
                    .shouldFailOnError(true)
                    .verbosity(VerboseMode.SILENT);
            if (method.equals("flatOut")) {
                options.addProfiler(GCProfiler.class);
            }
            Map<String, List<RunResult>> runs = new HashMap<>();
            for (int round = 0; round < ROUNDS; round++) {
                for (RunResult run : new Runner(options.build()).run()) {
                    runs.computeIfAbsent(run.getParams().getParam("source"), name -> new ArrayList<>())
                            .add(run);
                }
            }
            List<String> row = COLUMNS.stream()
                    .map(name -> runs.containsKey(name) ? cell(runs.get(name)) : "")
                    .toList();
            System.out.println(
                    "| " + title + " | " + threads + " | " + String.join(" | ", row) + " | " + ratios(runs) + " |");
        }
    }

    private static double nanos(RunResult run) {
        Statistics times = run.getPrimaryResult().getStatistics();
        if (run.getParams().getMode() != Mode.SampleTime) {
            return times.getMean();
        }
        return isPaced(run) ? meanWithoutInterrupts(times) : times.getPercentile(50) / NextId.BURST;
    }

    private static boolean isPaced(RunResult run) {
        return run.getParams().getBenchmark().endsWith("paced");
    }

    /** A median would be no finer than the timer, which may count in steps of 10 ns. */
    private static double meanWithoutInterrupts(Statistics times) {
        MultisetStatistics kept = new MultisetStatistics();
        times.getRawData().forEachRemaining(sample -> {
            if (sample.getKey() < INTERRUPTED) {
                kept.addValue(sample.getKey(), sample.getValue());
            }
        });
        return kept.getMean();
    }

    /** The second quartile is the median. */
    private static double quartile(List<RunResult> rounds, int which) {
        return rounds.stream().mapToDouble(Report::nanos).sorted().toArray()[(rounds.size() - 1) * which / 4];
    }

    private static double median(List<RunResult> rounds) {
        return quartile(rounds, 2);
    }

    private static String cell(List<RunResult> rounds) {
        Result<?> bytes = rounds.get(0).getSecondaryResults().get("gc.alloc.rate.norm");
        double spread = 50 * (quartile(rounds, 3) - quartile(rounds, 1)) / median(rounds);
        return "%.1f ±%.0f%%".formatted(median(rounds), spread)
                + (bytes == null ? "" : ", %.0f B".formatted(bytes.getScore()));
    }

    /** Where single calls are timed, the timer's own cost is left out. */
    private static String ratios(Map<String, List<RunResult>> runs) {
        double timer = runs.containsKey("nothing") ? median(runs.get("nothing")) : 0;
        double ours = median(runs.get("tickflake")) - timer;
        double fastestPeer = PEERS.stream()
                .filter(runs::containsKey)
                .mapToDouble(name -> median(runs.get(name)) - timer)
                .min()
                .orElseThrow();
        String client = runs.containsKey("Client") ? "%.2f".formatted((median(runs.get("Client")) - timer) / ours) : "";
        return "%.2f | %s".formatted(fastestPeer / ours, client);
    }

    private static String property(String name) {
        return "-D" + name + "=" + System.getProperty(name);
    }
}
