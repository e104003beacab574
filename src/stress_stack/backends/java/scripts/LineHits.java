package stressstack;

import java.util.Arrays;
import java.util.BitSet;

/** The probes that have run since they were last taken. It is visible to every class loader. */
public final class LineHits {
    private static final int PAGE = 1024;
    private static final boolean[][] hits = new boolean[16 * PAGE][];
    private static final BitSet whileLoading = new BitSet();
    private static int pages, initialisers;

    public static void hit(int probe) {
        boolean[] page = hits[probe / PAGE];
        if (page == null || !page[probe % PAGE]) record(probe);
    }

    /** What a static initialiser runs belongs to no test, since only the first would see it. */
    public static synchronized void initialiser(int change) {
        initialisers = Math.max(0, initialisers + change);
    }

    public static synchronized String take() {
        StringBuilder taken = new StringBuilder();
        for (int page = 0; page < pages; page++) {
            for (int at = 0; hits[page] != null && at < PAGE; at++) {
                if (hits[page][at]) taken.append(page * PAGE + at).append(' ');
            }
        }
        Arrays.fill(hits, 0, pages, null);
        // An initialiser that throws never says that it has ended.
        pages = initialisers = 0;
        return taken.toString();
    }

    public static synchronized String takeWhileLoading() {
        String taken = whileLoading.toString().replaceAll("[{,}]", "");
        whileLoading.clear();
        return taken;
    }

    private static synchronized void record(int probe) {
        if (initialisers > 0) {
            whileLoading.set(probe);
            return;
        }
        if (hits[probe / PAGE] == null) hits[probe / PAGE] = new boolean[PAGE];
        hits[probe / PAGE][probe % PAGE] = true;
        pages = Math.max(pages, probe / PAGE + 1);
    }
}
