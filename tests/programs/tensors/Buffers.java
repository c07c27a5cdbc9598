import org.bytedeco.javacpp.FloatPointer;
import org.bytedeco.javacpp.Pointer;
import org.nd4j.linalg.api.buffer.DataBuffer;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.memory.MemoryWorkspace;
import org.nd4j.linalg.api.memory.conf.WorkspaceConfiguration;
import org.nd4j.linalg.api.memory.enums.LearningPolicy;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.cpu.nativecpu.buffer.BaseCpuDataBuffer;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.nativeblas.NativeOps;
import org.nd4j.nativeblas.NativeOpsHolder;
import org.nd4j.nativeblas.OpaqueDataBuffer;

/** Leaves a buffer in each state, prints where each has its memory, and misuses some. */
public class Buffers {
    static final int FLOAT = 5;
    static final java.util.List<Object> kept = new java.util.ArrayList<>();
    static NativeOps ops;

    static OpaqueDataBuffer handle(DataBuffer buffer) {
        return ((BaseCpuDataBuffer) buffer).getOpaqueDataBuffer();
    }

    static void keep(String name, OpaqueDataBuffer buffer) {
        kept.add(buffer);
        System.out.println("buffer " + name + " 0x"
                           + Long.toHexString(ops.dbPrimaryBuffer(buffer).address()));
    }

    static void keep(String name, INDArray array) {
        kept.add(array);
        keep(name, handle(array.data()));
    }

    static Pointer floats(int count) {
        Pointer memory = new FloatPointer(count);
        kept.add(memory);
        return memory;
    }

    static void states() {
        keep("owned", Nd4j.zeros(DataType.FLOAT, 1000)); // @owned
        keep("borrowed", ops.dbCreateExternalDataBuffer(100, FLOAT, floats(100), null));
        keep("constant", handle(Nd4j.getConstantHandler().getConstantBuffer(new float[] {1, 2, 3},
                                                                            DataType.FLOAT)));

        OpaqueDataBuffer expanded = ops.dbAllocateDataBuffer(10, FLOAT, true); // @expanded
        ops.dbExpand(expanded, 300);
        ops.dbSetDeviceId(expanded, 2);
        keep("expanded", expanded);

        OpaqueDataBuffer pointed = ops.dbAllocateDataBuffer(10, FLOAT, true); // @pointed
        ops.dbSetPrimaryBuffer(pointed, floats(20), 20);
        keep("pointed", pointed);

        WorkspaceConfiguration fixed = WorkspaceConfiguration.builder()
                                           .initialSize(1 << 20)
                                           .policyLearning(LearningPolicy.NONE)
                                           .build();
        MemoryWorkspace workspace =
            Nd4j.getWorkspaceManager().getAndActivateWorkspace(fixed, "small");
        keep("inside", Nd4j.zeros(DataType.FLOAT, 500));
        keep("spilled", Nd4j.zeros(DataType.FLOAT, 1 << 20)); // @spilled
        System.out.println("workspace " + workspace.getCurrentSize());
        Nd4j.getMemoryManager().setCurrentWorkspace(null);
    }

    static void misuse() {
        INDArray array = Nd4j.zeros(DataType.FLOAT, 1 << 24); // @made
        OpaqueDataBuffer closed = handle(array.data());
        keep("closed", array);
        ops.dbClose(closed); // @closed
        ops.dbClose(closed); // @again
        ops.dbAllocateSpecialBuffer(closed); // @used

        ops.dbAllocateDataBuffer(10, 77, true); // @dtype
        ops.dbAllocateDataBuffer(1L << 45, FLOAT, true); // @absurd
    }

    public static void main(String[] arguments) {
        Nd4j.getBackend();
        ops = NativeOpsHolder.getInstance().getDeviceNativeOps();
        states();
        misuse();
    }
}
