package io.tickflake.bench;

import java.util.function.LongSupplier;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.infra.BenchmarkParams;
import org.openjdk.jmh.infra.Blackhole;
import org.openjdk.jmh.infra.IterationParams;
import org.openjdk.jmh.runner.IterationType;

/** What a call costs. All threads share one source. */
@State(Scope.Benchmark)
public class NextId {
    /** Two threads' bursts fit one tick of 4,096. */
    static final int BURST = 2000;

    private static final long PACE_NANOS = 100_000;
    /** At the real pace, the JIT compiler would still be profiling when the measurement began. */
    private static final long WARM_UP_PACE_NANOS = 5000;

    @Param("tickflake")
    String source = "";

    private LongSupplier ids = () -> 0;

    @Setup
    public void open(BenchmarkParams benchmark) {
        ids = Sources.open(source, benchmark.getBenchmark().endsWith("flatOut"));
    }

    /** Starts each burst with a tick. The wait is not timed. */
    @State(Scope.Thread)
    public static class NewTick {
        @Setup(Level.Invocation)
        public void await() {
            long tick = System.currentTimeMillis();
            while (System.currentTimeMillis() == tick) {
                Thread.onSpinWait();
            }
        }
    }

    /** Keeps all threads together at 10,000 calls a second. The wait is not timed. */
    @State(Scope.Thread)
    public static class Pace {
        private long gap;

        @Setup(Level.Iteration)
        public void choose(BenchmarkParams benchmark, IterationParams iteration) {
            boolean isWarmUp = iteration.getType() == IterationType.WARMUP;
            gap = (isWarmUp ? WARM_UP_PACE_NANOS : PACE_NANOS) * benchmark.getThreads();
        }

        @Setup(Level.Invocation)
        public void await() {
            long due = System.nanoTime() + gap;
            while (System.nanoTime() - due < 0) {
                Thread.onSpinWait();
            }
        }
    }

    @Benchmark
    @BenchmarkMode(Mode.AverageTime)
    public long flatOut() {
        return ids.getAsLong();
    }

    @Benchmark
    @BenchmarkMode(Mode.SampleTime)
    public void burst(NewTick tick, Blackhole sink) {
        for (int i = 0; i < BURST; i++) {
            sink.consume(ids.getAsLong());
        }
    }

    @Benchmark
    @BenchmarkMode(Mode.SampleTime)
    public long paced(Pace pace) {
        return ids.getAsLong();
    }
}
