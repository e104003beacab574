package stressstack;

import java.nio.file.*;
import java.util.*;
import org.objectweb.asm.*;
import org.objectweb.asm.tree.*;

/**
 * Adds probes to the class files that a file lists. It then replaces each entry of the list by the
 * lines of that class's probes, which are numbered in this order.
 */
public final class LineProbes {
    private static int probes;

    public static void main(String[] arguments) throws Exception {
        List<String> rows = new ArrayList<>();
        for (String file : Files.readAllLines(Paths.get(arguments[0]))) {
            ClassNode type = new ClassNode();
            new ClassReader(Files.readAllBytes(Paths.get(file))).accept(type, 0);
            StringBuilder lines = new StringBuilder();
            for (MethodNode method : type.methods) {
                if (method.name.startsWith("lambda$")
                    || (method.access & Opcodes.ACC_SYNTHETIC) == 0) {
                    instrument(method, lines);
                }
            }
            rows.add(lines.toString());
            ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
            type.accept(writer);
            try {
                Files.write(Paths.get(file), writer.toByteArray());
            } catch (MethodTooLargeException | ClassTooLargeException error) {
                System.out.println("No lines are recorded for " + type.name + ": it is too large.");
            }
        }
        Files.write(Paths.get(arguments[0]), rows);
    }

    private static void instrument(MethodNode method, StringBuilder lines) {
        InsnList code = method.instructions;
        boolean isInitialiser = method.name.equals("<clinit>");
        int line = 0;
        for (AbstractInsnNode node : code.toArray()) {
            if (node instanceof LineNumberNode) line = ((LineNumberNode) node).line;
            // A stack frame names an object under construction by the place of its NEW.
            if (line > 0 && node.getOpcode() >= 0 && node.getOpcode() != Opcodes.NEW) {
                code.insertBefore(node, call("hit", probes++));
                lines.append(line).append(' ');
                line = 0;
            }
            if (isInitialiser && node.getOpcode() == Opcodes.RETURN) {
                code.insertBefore(node, call("initialiser", -1));
            }
        }
        if (isInitialiser) code.insert(call("initialiser", 1));
    }

    private static InsnList call(String method, int argument) {
        InsnList call = new InsnList();
        call.add(new LdcInsnNode(argument));
        call.add(new MethodInsnNode(Opcodes.INVOKESTATIC, "stressstack/LineHits", method, "(I)V"));
        return call;
    }
}
