import java.io.IOException;
import java.util.Arrays;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.ops.transforms.Transforms;

/** Mlp BATCH WIDTHS: prints a training step's microseconds for each byte of input. */
public class Mlp {
    static final int WARM_UP = 3000, STEPS = 100;

    static void step(INDArray inputs, INDArray labels, INDArray[] weights) {
        try (INDArray hidden =
                 Transforms.tanh(inputs.mmul(weights[0]).addiRowVector(weights[1]), false);
             INDArray error = Transforms.softmax(hidden.mmul(weights[2]), false).subi(labels);
             INDArray slope = hidden.mul(hidden).rsubi(1);
             INDArray back = error.mmul(weights[2].transpose()).muli(slope);
             INDArray first = inputs.transpose().mmul(back); INDArray bias = back.sum(0);
             INDArray second = hidden.transpose().mmul(error)) {
            weights[0].subi(first.muli(0.001));
            weights[1].subi(bias.muli(0.001));
            weights[2].subi(second.muli(0.001));
        }
    }

    static INDArray random(long... shape) {
        return Nd4j.rand(DataType.FLOAT, shape).subi(0.5).muli(0.1);
    }

    public static void main(String[] arguments) throws IOException {
        long[] sizes = Arrays.stream(String.join("-", arguments).split("-"))
                           .mapToLong(Long::parseLong)
                           .toArray();
        INDArray inputs = random(sizes[0], sizes[1]), labels = random(sizes[0], 10).addi(0.1);
        INDArray[] weights = {random(sizes[1], sizes[2]), random(sizes[2]), random(sizes[2], 10)};
        for (int step = 0; step < WARM_UP; step++)
            step(inputs, labels, weights);
        while (System.in.read() >= 0) {
            long start = System.nanoTime();
            for (int step = 0; step < STEPS; step++)
                step(inputs, labels, weights);
            System.out.println((System.nanoTime() - start) / 1e3 / STEPS);
        }
    }
}
